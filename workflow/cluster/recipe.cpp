#include "workflow/cluster/recipe.hpp"

#include <cctype>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/shell_words.hpp"
#include "workflow/built_in.hpp"
#include "workflow/coupled/description.hpp"

namespace htcgrid::workflow {
namespace {

constexpr int max_ports = 100;

std::string checked_variable(const std::string& entry) {
    const std::string_view name = std::string_view{entry}.substr(0, entry.find('='));
    if (!is_variable_name(name) || name == entry ||
        std::isdigit(static_cast<unsigned char>(name.front())) != 0)
        refuse("{} is not like NAME=VALUE", quote(entry));
    return entry;
}

/// Returns a script that exports the recipe's variables. In their values only $ is special to the shell.
std::string settings_script(const Recipe& recipe) {
    std::string script = setup_prologue(recipe.setup);
    std::string names;
    for (std::string entry : recipe.environment) {
        names += " " + entry.substr(0, entry.find('='));
        for (const char* const special : {"\\", "\"", "`"})
            entry = replace_all(entry, special, fmt::format("\\{}", special));
        script += fmt::format("export \"{}\"\n", entry);
    }
    return script + fmt::format("for_clients=({})\n", names);
}

/// The script runs under `bash -e`, which would otherwise exit without saying what failed.
std::string with_error_trap(const std::string& script) {
    return trim(script).empty() ? "" : R"(trap 'echo "this has failed: $BASH_COMMAND" >&2' ERR; )" + script;
}

}  // namespace

std::string recipe_text(const std::string& name) {
    if (const std::string_view ours = built_in(lower_case(name) + ".toml"); !ours.empty())
        return std::string{ours};
    if (::access(name.c_str(), F_OK) == 0) return read_file(name, mebibyte);
    std::vector<std::string> known;
    for (const EmbeddedFile& file : built_in_files()) {
        if (file.name.ends_with(".toml")) known.push_back(fs::path{file.name}.stem());
    }
    refuse("there is no recipe {}", quote(name), Remedy{"name a file, or one of {}", fmt::join(known, ", ")});
}

Recipe read_recipe(const std::string& name) {
    using Text = const std::string&;
    Recipe recipe{.name = printable(fs::path{name}.stem().native().substr(0, 60))};
    read_toml(recipe_text(name), name,
              {{"programs[]", [&](Text text) { recipe.programs.push_back(text); }},
               {"env[]", [&](Text text) { recipe.environment.push_back(checked_variable(text)); }},
               {"ports", [&](Text text) { recipe.ports = parse_count(text, 0, max_ports); }},
               {"patience", [&](Text text) { recipe.patience = parse_duration(text); }},
               {"setup", [&](Text text) { recipe.setup = text; }},
               {"prepare", [&](Text text) { recipe.prepare = text; }},
               {"head", [&](Text text) { recipe.head = text; }},
               {"node", [&](Text text) { recipe.node = text; }},
               {"ready", [&](Text text) { recipe.ready = text; }}});
    if (trim(recipe.head).empty() && trim(recipe.node).empty())
        refuse("{} starts nothing: it needs a head or a node command", printable(name));
    if (trim(recipe.ready).empty())
        refuse("{} needs a command that succeeds once the engine is ready, as in ready = \"engine status\"",
               printable(name));
    return recipe;
}

std::string program_check_script(const Recipe& recipe) {
    std::string script = setup_prologue(recipe.setup);
    for (const std::string& program : recipe.programs)
        script +=
            fmt::format("type -P -- {0} >/dev/null || printf '\\nmissing %s\\n' {0}\n", shell_quote(program));
    return script;
}

AllocationJob cluster_allocation_job(const Recipe& recipe, JobDescription job) {
    const auto seconds = [](Duration time) {
        return std::to_string(std::chrono::ceil<std::chrono::seconds>(time).count());
    };
    std::vector<std::string> arguments{seconds(job.resources.time), seconds(recipe.patience),
                                       std::to_string(recipe.ports)};
    return {.job = std::move(job),
            .script = "keeper.sh",
            .arguments = std::move(arguments),
            .files = {{"keeper.sh", std::string{built_in("keeper.sh")}},
                      {"node.sh", std::string{built_in("node.sh")}},
                      {"settings", settings_script(recipe)},
                      {"prepare", with_error_trap(recipe.prepare)},
                      {"head", with_error_trap(recipe.head)},
                      {"node", with_error_trap(recipe.node)},
                      {"ready", recipe.ready}}};
}

}  // namespace htcgrid::workflow
