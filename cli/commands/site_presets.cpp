// The command site presets, and the option --preset of site add.
#include <algorithm>

#include "cli/commands/site_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/presets/presets.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/toml_file.hpp"

namespace htcgrid::cli {
namespace {

std::string name_of_preset(const EmbeddedFile& file) {
    return fs::path{file.name}.stem();
}

std::string text_of_preset(const std::string& name) {
    for (const EmbeddedFile& file : preset_files()) {
        if (name_of_preset(file) == lower_case(name)) return std::string{file.content};
    }
    if (::access(name.c_str(), F_OK) != 0)
        refuse("{} is neither a preset nor a file: 'htcgrid site presets' lists them", quote(name));
    return read_file(name, mebibyte);
}

/// Returns the lines of the comment at the top of a preset. The first says what the preset is for.
std::vector<std::string> opening_comment(std::string_view text) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) {
        if (!line.starts_with('#')) break;
        lines.push_back(printable(trim(line.substr(1))));
    }
    return lines;
}

}  // namespace

void apply_preset(AddSiteCommand& command, const std::string& name) {
    const std::string text = text_of_preset(name);
    // The settings may have been copied from htcgrid.toml, with their heading [site.NAME].
    int tables = 0;
    const TomlNamedTables site_tables{
        .key = "site",
        .open = [&](const std::string& /*name*/) { return site_setting_readers(command.site); },
        .close =
            [&] {
                if (++tables > 1) refuse("a preset describes one site, so keep only one of these tables");
            }};
    read_toml(text, name, site_setting_readers(command.site), {site_tables});
    for (const std::string& line : opening_comment(text))
        command.preset_origin += (command.preset_origin.empty() ? "" : " ") + line;
}

int show_presets(const PresetsCommand& command) {
    if (!command.name.empty()) {
        print(text_of_preset(command.name));
        return exit_success;
    }
    std::vector<TableRow> rows{{"PRESET", "FOR"}};
    for (const EmbeddedFile& file : preset_files())
        rows.push_back({name_of_preset(file), opening_comment(file.content).at(0)});
    print(format_table(rows));
    note("No preset has been tried at its centre, so begin with 'htcgrid site test'.");
    return exit_success;
}

}  // namespace htcgrid::cli
