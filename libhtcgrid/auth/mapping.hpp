// The rules that map certificates and grid tokens to accounts and projects. docs/grid/users.md describes
// them.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace htcgrid::auth {

/// What a verified certificate or grid token says of its holder. One of `name` and `issuer` is empty.
struct GridIdentity {
    std::string name{};
    std::vector<std::string> roles{};  ///< VOMS attributes, such as "/atlas/Role=production".
    std::string issuer{};
    std::string subject{};
    std::vector<std::string> groups{};

    /// The name by which jobs, bans, leases and the audit log know the holder.
    [[nodiscard]] std::string holder() const { return issuer.empty() ? name : issuer + "," + subject; }
};

/// A condition that is empty always holds. One that ends with * holds for all that begins with the rest.
struct MappingRule {
    std::string name{};
    std::string role{};
    std::string issuer{};
    std::string subject{};
    std::string group{};

    std::string account{};
    std::vector<std::string> pool{};  ///< This is set in place of `account`.
    std::string project{};
};

/// Throws if the last of the rules is malformed, or would let others into an earlier rule's pool.
void check_last_rule(std::span<const MappingRule> rules);

/// Expands text such as "atlas[001-100]" into the names of accounts. Text without brackets is one name.
[[nodiscard]] std::vector<std::string> expand_accounts(const std::string& text);

/// Removes the parts that VOMS adds to an attribute without a role or a capability.
[[nodiscard]] std::string plain_role(std::string role);

/// Returns the first rule that matches, or null.
[[nodiscard]] const MappingRule* find_rule(std::span<const MappingRule> rules, const GridIdentity& identity);

/// Lists the values that the rules have for that member, each once.
[[nodiscard]] std::vector<std::string> values_in(std::span<const MappingRule> rules,
                                                 std::string MappingRule::* member);

}  // namespace htcgrid::auth
