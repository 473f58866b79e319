// htcgrid-switch USER PROGRAM ARG...: runs the program under that account.
// htcgrid-switch --cancel USER SCHEDULER TAG: cancels that user's batch job of that name (cancel.hpp).
//
// This is the one piece of htcgrid that has root's rights, as a set-uid program in site mode. It opens no
// file and no connection, and gives them up for good before it runs anything.
#include <unistd.h>

#include <cstdio>
#include <span>

#include "controller/switch/cancel.hpp"
#include "libhtcgrid/base/switch_policy.hpp"

namespace {

using namespace htcgrid;

int refuse(const char* subject, const char* cause) {
    static_cast<void>(
        std::fprintf(stderr, "%s: %s: %s\n", switch_program, subject, cause));  // NOLINT(*-std-print)
    return 126;  // A shell uses this status for a command that it could not run.
}

/// This is a second check: the program's file mode should already keep other callers out.
bool is_called_by_a_service() {
    std::vector<gid_t> groups(std::max(::getgroups(0, nullptr), 0));
    if (::getgroups(static_cast<int>(groups.size()), groups.data()) < 0) return false;
    groups.push_back(::getgid());
    return has_group(groups, service_group);
}

bool drop_privileges_to(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    return ::setgroups(groups.size(), groups.data()) == 0 && ::setresgid(gid, gid, gid) == 0 &&
           ::setresuid(uid, uid, uid) == 0 && ::setuid(0) != 0;
}

/// Returns why it has not switched to that account, or null.
const char* switch_to(const char* name, decltype(why_cannot_switch_to) objection) {
    const passwd* const entry = ::getpwnam(name);
    if (entry == nullptr) return "there is no such account";
    const uid_t uid = entry->pw_uid;
    const gid_t gid = entry->pw_gid;
    const std::vector<gid_t> groups = groups_of(name, gid);
    if (const char* const cause = objection(uid, groups)) return cause;
    if (drop_privileges_to(uid, gid, groups)) return nullptr;
    return "cannot switch: this program must be set-uid root, on a file system that allows it";
}

int cancel_job(const char* user, const char* scheduler, const char* tag) {
    const char* const script = cancel_script(scheduler);
    if (script == nullptr) return refuse(scheduler, "its jobs cannot be cancelled by name");
    if (!is_partition_tag(tag)) return refuse(tag, "that is not the name of a batch job of htcgrid");
    if (const char* const cause = switch_to(user, why_too_privileged)) return refuse(user, cause);
    run_cancel_script(script, tag, user);
    return refuse(user, "cannot run the scheduler's command");
}

}  // namespace

int main(int argc, char** argv) {
    const std::span words{argv, static_cast<std::size_t>(argc)};
    const bool cancels = words.size() == 5 && std::string_view{words[1]} == switch_cancel_option;
    if (!cancels && (words.size() < 3 || *words[2] != '/'))
        return refuse("usage",
                      "htcgrid-switch USER /PROGRAM ARG..., or htcgrid-switch --cancel USER SCHEDULER TAG");
    if (!is_called_by_a_service()) return refuse("refused", "only members of the group htcgrid may use this");
    if (cancels) return cancel_job(words[2], words[3], words[4]);
    if (const char* const cause = switch_to(words[1], why_cannot_switch_to)) return refuse(words[1], cause);
    ::execv(words[2], &words[2]);
    return refuse(words[2], "cannot be run by that account");
}
