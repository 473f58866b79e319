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
    for (std::size_t at = 0; (at = text.find('%')) != std::string_view::npos;) {
        filled += text.substr(0, at);
        text.remove_prefix(at);
        const auto* const found = std::ranges::find_if(
            placeholders, [&](const Entry& entry) { return text.starts_with(entry.first); });
        const auto [replaced, value] = found == placeholders.end() ? Entry{"%", "%"} : *found;
        filled += value;
        text.remove_prefix(replaced.size());
    }
    return filled.append(text);
}

}  // namespace htcgrid
