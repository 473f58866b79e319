// htcgrid-switch USER PROGRAM ARG...: runs the program under that account.
//
// This is the one piece of htcgrid that has root's rights, as a set-uid program in site mode. It opens no
// file and no connection, and gives them up for good before it runs anything.
#include <unistd.h>

#include <cstdio>
#include <span>

#include "libhtcgrid/system/switch_policy.hpp"

namespace {

using namespace htcgrid;

int refuse(const char* subject, const char* cause) {
    static_cast<void>(
        std::fprintf(stderr, "%s: %s: %s\n", switch_program, subject, cause));  // NOLINT(*-std-print)
    return 126;  // As a shell says of a command that it could not run.
}

/// The file's mode should see to this already.
bool is_called_by_a_service() {
    std::vector<gid_t> groups(std::max(::getgroups(0, nullptr), 0));
    if (::getgroups(static_cast<int>(groups.size()), groups.data()) < 0) return false;
    groups.push_back(::getgid());
    return has_group(groups, service_group);
}

bool become(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    return ::setgroups(groups.size(), groups.data()) == 0 && ::setresgid(gid, gid, gid) == 0 &&
           ::setresuid(uid, uid, uid) == 0 && ::setuid(0) != 0;
}

}  // namespace

int main(int argc, char** argv) {
    const std::span words{argv, static_cast<std::size_t>(argc)};
    if (words.size() < 3 || *words[2] != '/') return refuse("usage", "htcgrid-switch USER /PROGRAM ARG...");
    if (!is_called_by_a_service()) return refuse("refused", "only members of the group htcgrid may use this");
    const char* const name = words[1];
    const passwd* const entry = ::getpwnam(name);
    if (entry == nullptr) return refuse(name, "there is no such account");
    const uid_t uid = entry->pw_uid;
    const gid_t gid = entry->pw_gid;
    const std::vector<gid_t> groups = groups_of(name, gid);
    if (const char* const cause = objection_to(uid, groups)) return refuse(name, cause);
    if (!become(uid, gid, groups))
        return refuse(name,
                      "cannot switch: this program must be set-uid root, on a file system that allows it");
    ::execv(words[2], &words[2]);
    return refuse(words[2], "cannot be run by that account");
}
