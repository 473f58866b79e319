// Whose account htcgrid-switch may take on. It stands alone, since that program links nothing of ours.
#pragma once

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

namespace htcgrid {

inline constexpr const char* switch_program = "htcgrid-switch";
/// Its members may switch.
inline constexpr const char* service_group = "htcgrid";
/// Its members may be switched to.
inline constexpr const char* user_group = "htcgrid-users";

[[nodiscard]] inline std::optional<gid_t> find_group(const char* name) {
    group entry{};
    group* found = nullptr;
    std::vector<char> buffer(1U << 14U);
    while (::getgrnam_r(name, &entry, buffer.data(), buffer.size(), &found) == ERANGE)
        buffer.resize(2 * buffer.size());
    return found == nullptr ? std::nullopt : std::optional{entry.gr_gid};
}

[[nodiscard]] inline std::vector<gid_t> groups_of(const char* account, gid_t primary) {
    std::vector<gid_t> groups;
    for (int count = 64;;) {
        groups.resize(count);
        const bool is_whole = ::getgrouplist(account, primary, groups.data(), &count) >= 0;
        groups.resize(count);
        if (is_whole) return groups;
    }
}

[[nodiscard]] inline bool has_group(const std::vector<gid_t>& groups, const char* name) {
    const auto wanted = find_group(name);
    return wanted && std::ranges::count(groups, *wanted) > 0;
}

/// Null if there is none.
[[nodiscard]] inline const char* objection_to(uid_t uid, const std::vector<gid_t>& groups) {
    if (uid == 0 || std::ranges::count(groups, 0) > 0)
        return "nothing is ever run as root, or in root's group";
    if (has_group(groups, service_group)) return "nothing is run as a member of the group htcgrid";
    if (!has_group(groups, user_group)) return "it is not in the group htcgrid-users";
    return nullptr;
}

}  // namespace htcgrid
