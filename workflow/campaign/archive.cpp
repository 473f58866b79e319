#include "workflow/campaign/archive.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/remote/shell.hpp"

namespace htcgrid::workflow::campaign {

std::string verify_command() {
    // A component with no restart files has an empty list, which sha256sum would not take.
    return fmt::format(
        "{{ [ -e {0} ] && {{ [ ! -s {0} ] || sha256sum -c --strict --status {0} 2>/dev/null; }}; }}",
        sums_file);
}

Archive::Archive(const fs::path& file) : root_{fs::absolute(file).lexically_normal()} {
    if (lower_case(root_.extension().native()) == ".toml") root_.replace_extension();
    root_ += ".campaign";
}

fs::path Archive::leg(int number) const {
    return root_ / "legs" / fmt::format("{:04}", number);
}

std::optional<CampaignReport> Archive::load() const {
    const fs::path file = root_ / "state.json";
    if (std::error_code ignored; !fs::exists(file, ignored)) return std::nullopt;
    try {
        return api::parse_reply<CampaignReport>(read_file(file, gibibyte));
    } catch (const Error& error) {
        refuse("{} is damaged: {}", quote(file.native()), error.what());
    }
}

void Archive::save(const CampaignReport& report) const {
    replace_file(root_ / "state.json", api::to_json(report) + "\n", 0666);
}

bool Archive::is_intact(const Leg& saved) const {
    return std::ranges::all_of(saved.places, [&](const LegPlace& place) {
        const fs::path directory = leg(saved.number) / place.component;
        return Shell{}.run(fmt::format("cd {} 2>/dev/null && {}", shell_quote(directory.native()),
                                       verify_command())) == 0;
    });
}

double Archive::progress_in(int number, const Campaign& campaign) const {
    const Component* first = nullptr;
    double progress = 0;
    for (std::size_t i = 0; i < campaign.components.size(); ++i) {
        const Component& component = campaign.components[i];
        const std::string& file = campaign.settings[i].progress;
        if (file.empty()) continue;
        const auto reported = leading_number(read_piece(leg(number) / component.name / file, 0, 200));
        if (!reported) refuse("{} of {} does not begin with a number", quote(file), quote(component.name));
        if (first != nullptr && *reported != progress)
            refuse("{} stopped at {} and {} at {}, so their restart files do not belong together",
                   quote(first->name), progress, quote(component.name), *reported);
        first = &component;
        progress = *reported;
    }
    return progress;
}

void Archive::flush(int number) const {
    const auto sync = [](const fs::path& path) {
        if (::fsync(open_file(path, O_RDONLY).get()) != 0) fail_on_file("write", path);
    };
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{leg(number)}) sync(entry);
    for (const fs::path& directory : {leg(number), leg(number).parent_path()}) sync(directory);
}

void Archive::prune(const CampaignReport& report, const Campaign& campaign) const {
    std::error_code ignored;
    int newer = 0;
    for (const Leg& saved : std::views::reverse(report.legs)) {
        if (saved.state != LegState::saved) continue;
        if (++newer == 1) {
            fs::create_directory_symlink(leg(saved.number).lexically_relative(root_), root_ / "latest.new",
                                         ignored);
            fs::rename(root_ / "latest.new", root_ / "latest", ignored);
        }
        for (std::size_t i = 0; i < campaign.components.size() && newer > campaign.keep; ++i) {
            const Component& component = campaign.components[i];
            const fs::path directory = leg(saved.number) / component.name;
            if (!fs::remove(directory / sums_file, ignored)) continue;
            for (const std::string& path : campaign.settings[i].restart) {
                const auto overlaps = [&](const std::string& output) {
                    return output.empty() || (output + "/").starts_with(path + "/") ||
                           path.starts_with(output + "/");
                };
                if (std::ranges::none_of(component.outputs, overlaps)) remove_tree(directory / path);
            }
        }
    }
}

void Archive::discard(const Leg& failed) const {
    for (const LegPlace& place : failed.places) remove_tree(leg(failed.number) / place.component);
}

const Leg* last_saved(const CampaignReport& report) {
    const auto found = std::ranges::find(std::views::reverse(report.legs), LegState::saved, &Leg::state);
    return found == report.legs.rend() ? nullptr : &*found;
}

}  // namespace htcgrid::workflow::campaign
