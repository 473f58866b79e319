#include "libhtcgrid/auth/membership.hpp"

#include <chrono>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

MembershipEvidence gather_evidence(const std::string& user) {
    const auto users = read_group(::getgrnam_r, user_group);
    if (!users) return {};
    MembershipEvidence evidence{.has_group = true, .is_listed = std::ranges::count(users->members, user) > 0};
    const auto account = evidence.is_listed ? std::nullopt : find_account(user);
    if (!account) return evidence;
    evidence.has_account = true;
    evidence.is_in_group = std::ranges::count(groups_of(user.c_str(), account->gid), users->gid) > 0;
    if (!evidence.is_in_group)
        evidence.has_primary_group = read_group(::getgrgid_r, account->gid).has_value();
    return evidence;
}

std::vector<std::string> look_up_group_names(const std::string& user) {
    const auto account = find_account(user);
    if (!account) return {};
    std::vector<std::string> names;
    // The C library lists the primary group first.
    for (const gid_t gid : groups_of(user.c_str(), account->gid)) {
        const auto entry = read_group(::getgrgid_r, gid);
        names.push_back(entry ? entry->name : std::to_string(gid));
    }
    return names;
}

}  // namespace

std::vector<std::string> group_names_of(const std::string& user) {
    using Clock = std::chrono::steady_clock;
    struct Answer {
        std::string user;
        Clock::time_point at;
        std::vector<std::string> names;
    };
    thread_local Answer last;
    if (last.user != user || Clock::now() - last.at > std::chrono::seconds{1}) {
        last.names = look_up_group_names(user);
        last.user = user;
        last.at = Clock::now();
    }
    return last.names;
}

Membership decide_membership(const MembershipEvidence& evidence) {
    if (!evidence.has_group) return Membership::unknown;
    if (evidence.is_listed || evidence.is_in_group) return Membership::member;
    const bool is_certain = evidence.was_listed || (evidence.has_account && evidence.has_primary_group);
    return is_certain ? Membership::non_member : Membership::unknown;
}

Membership UserGroup::look_up(const std::string& user) {
    MembershipEvidence evidence = gather_evidence(user);
    const std::scoped_lock lock{mutex_};
    const auto last = last_answers_.find(user);
    evidence.was_listed = last != last_answers_.end() && last->second.was_listed;
    const Membership membership = decide_membership(evidence);
    if (membership == Membership::member) last_answers_[user] = {true, evidence.is_listed};
    if (membership == Membership::non_member) last_answers_[user].is_member = false;
    return membership;
}

bool UserGroup::admits(const std::string& user) {
    if (const Membership membership = look_up(user); membership != Membership::unknown)
        return membership == Membership::member;
    const std::scoped_lock lock{mutex_};
    if (const auto last = last_answers_.find(user); last != last_answers_.end())
        return last->second.is_member;
    fail(ErrorKind::unavailable,
         "cannot tell whether {} is in the group {}: the account or the group is missing, or the directory "
         "service does not answer",
         quote(user), user_group, Remedy{"try again, or tell the gateway's administrator"});
}

}  // namespace htcgrid::auth
