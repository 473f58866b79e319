#include "libhtcgrid/model/private_directory.hpp"

#include <algorithm>
#include <array>

namespace htcgrid {

std::string fill_in_private_values(std::string_view text, const PrivateValues& values) {
    using Entry = std::pair<std::string_view, std::string_view>;
    const std::array<Entry, 5> placeholders{{{"%(private)", values.private_directory},
                                             {"%(directory)", values.directory},
                                             {"%(cpus)", values.cpus},
                                             {"%(job)", values.job},
                                             {"%(host)", values.host}}};
    std::string filled;
    while (!text.empty()) {
        const auto* const found = std::ranges::find_if(
            placeholders, [&](const Entry& entry) { return text.starts_with(entry.first); });
        const auto [replaced, value] =
            found == placeholders.end() ? Entry{text.substr(0, 1), text.substr(0, 1)} : *found;
        filled += value;
        text.remove_prefix(replaced.size());
    }
    return filled;
}

}  // namespace htcgrid
