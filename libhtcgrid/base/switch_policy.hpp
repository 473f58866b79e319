// Decides which accounts htcgrid-switch may run as. This header is self-contained, since that program links
// none of our libraries.
#pragma once

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>
#include <vector>

namespace htcgrid {

inline constexpr const char* switch_program = "htcgrid-switch";
/// With this first argument it cancels a batch job of htcgrid's, for a user who need not be a member any
/// more.
inline constexpr const char* switch_cancel_option = "--cancel";
/// Members of this group may run htcgrid-switch.
inline constexpr const char* service_group = "htcgrid";
/// htcgrid-switch may run as a member of this group.
inline constexpr const char* user_group = "htcgrid-users";

struct GroupEntry {
    std::string name;
    gid_t gid = 0;
    /// The members that the entry names. A directory service may know more.
    std::vector<std::string> members;
};

/// `lookup` is getgrnam_r or getgrgid_r.
[[nodiscard]] std::optional<GroupEntry> read_group(auto lookup, auto key) {
    group entry{};
    group* found = nullptr;
    std::vector<char> buffer(1U << 14U);
    while (lookup(key, &entry, buffer.data(), buffer.size(), &found) == ERANGE)
        buffer.resize(2 * buffer.size());
    if (found == nullptr) return std::nullopt;
    GroupEntry result{.name = entry.gr_name, .gid = entry.gr_gid};
    for (char* const* member = entry.gr_mem; *member != nullptr; ++member)
        result.members.emplace_back(*member);
    return result;
}

[[nodiscard]] inline std::optional<gid_t> find_group(const char* name) {
    const auto entry = read_group(::getgrnam_r, name);
    return entry ? std::optional{entry->gid} : std::nullopt;
}

[[nodiscard]] inline std::vector<gid_t> groups_of(const char* account, gid_t primary) {
    std::vector<gid_t> groups;
    for (int count = 64;;) {
        groups.resize(count);
        const bool is_complete = ::getgrouplist(account, primary, groups.data(), &count) >= 0;
        groups.resize(count);
        if (is_complete) return groups;
    }
}

[[nodiscard]] inline bool has_group(const std::vector<gid_t>& groups, const char* name) {
    const auto wanted = find_group(name);
    return wanted && std::ranges::count(groups, *wanted) > 0;
}

/// The reason why nothing at all may run as that account, or null for an ordinary user.
[[nodiscard]] inline const char* why_too_privileged(uid_t uid, const std::vector<gid_t>& groups) {
    if (uid == 0 || std::ranges::count(groups, 0) > 0)
        return "nothing is ever run as root, or in root's group";
    if (has_group(groups, service_group)) return "nothing is run as a member of the group htcgrid";
    return nullptr;
}

/// The reason why htcgrid-switch may not run as that account, or null if it may.
[[nodiscard]] inline const char* why_cannot_switch_to(uid_t uid, const std::vector<gid_t>& groups) {
    if (const char* const cause = why_too_privileged(uid, groups)) return cause;
    return has_group(groups, user_group) ? nullptr : "it is not in the group htcgrid-users";
}

}  // namespace htcgrid
