// Who is in the group htcgrid-users. The C library reports a directory service that is down much as it
// reports an entry that is not there, so a user counts as a non-member only on positive evidence.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace htcgrid::auth {

enum class Membership { member, non_member, unknown };

/// What the lookups for one user have found.
struct MembershipEvidence {
    bool has_group = false;          ///< The group htcgrid-users was found.
    bool is_listed = false;          ///< Its entry names the user.
    bool has_account = false;        ///< The user's account was found.
    bool is_in_group = false;        ///< The account's groups include the group's number.
    bool has_primary_group = false;  ///< This shows that the account's directory answers about groups.
    bool was_listed = false;         ///< The group's entry named the user when they were last a member.
};

[[nodiscard]] Membership decide_membership(const MembershipEvidence& evidence);

/// Returns the account's Unix groups, with the primary one first, or none if the account is not found. An
/// answer is reused for a second, since a workflow engine may submit hundreds of jobs in that time.
[[nodiscard]] std::vector<std::string> group_names_of(const std::string& user);

/// Looks users up anew each time, so that a removal counts at once. It is thread-safe.
class UserGroup {
public:
    [[nodiscard]] Membership look_up(const std::string& user);

    /// While the directory service is down, the last answer for the user stands. If there is none, it throws
    /// an Error of kind `unavailable`.
    [[nodiscard]] bool admits(const std::string& user);

private:
    struct LastAnswer {
        bool is_member = false;
        bool was_listed = false;
    };

    std::mutex mutex_;
    std::map<std::string, LastAnswer> last_answers_;
};

}  // namespace htcgrid::auth
