#include "libhtcgrid/auth/mapping.hpp"

#include <algorithm>

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

bool holds_for(std::string_view condition, std::string_view value) {
    if (condition.ends_with('*')) return value.starts_with(condition.substr(0, condition.size() - 1));
    return condition.empty() || condition == value;
}

bool holds_for_any(std::string_view condition, const std::vector<std::string>& values) {
    return condition.empty() ||
           std::ranges::any_of(values, [&](const std::string& value) { return holds_for(condition, value); });
}

void check_conditions(const MappingRule& rule) {
    const bool is_for_certificates = !rule.name.empty() || !rule.role.empty();
    if (is_for_certificates == !rule.issuer.empty())
        refuse("a rule is either for certificates, with a name or a role, or for tokens, with an issuer");
    if (is_for_certificates && !(rule.subject.empty() && rule.group.empty()))
        refuse("subject and group are for tokens; a certificate has a name and a role");
    for (const std::string& text : {rule.name, rule.role}) {
        if (!text.empty() && !text.starts_with('/')) refuse("{} does not start with /", quote(text));
    }
    if (!is_for_certificates &&
        (!rule.issuer.starts_with("https://") || !is_alphanumeric(rule.issuer, ":/.-_~%[]")))
        refuse("the issuer must be a whole https URL, exactly as its tokens have it");
}

}  // namespace

void check_last_rule(std::span<const MappingRule> rules) {
    const MappingRule& rule = rules.back();
    check_conditions(rule);
    if (rule.account.empty() == rule.pool.empty()) refuse("a rule needs either an account or pool_accounts");
    if (std::ssize(rule.pool) > limits::pool_accounts)
        refuse("the limit is {} pool accounts in one rule", with_commas(limits::pool_accounts));
    for (const MappingRule& earlier : rules.first(rules.size() - 1)) {
        for (const auto& [one, other] : {std::pair{&rule, &earlier}, std::pair{&earlier, &rule}}) {
            if (std::ranges::count(one->pool, other->account) > 0)
                refuse("{} is a pool account, so it cannot also be a rule's account", quote(other->account));
        }
    }
}

std::vector<std::string> expand_accounts(const std::string& text) {
    const std::size_t bracket = text.find('[');
    const std::string prefix = text.substr(0, bracket);
    if (prefix.empty() || !is_alphanumeric(prefix, "._-@")) refuse("{} is not an account", quote(text));
    if (bracket == std::string::npos) return {text};
    const auto ends = split(std::string_view{text}.substr(bracket + 1, text.size() - bracket - 2), '-');
    const bool has_two_ends = ends.size() == 2 && text.ends_with(']');
    const std::int64_t first = has_two_ends ? to_integer<std::int64_t>(ends[0]).value_or(-1) : -1;
    const std::int64_t last = has_two_ends ? to_integer<std::int64_t>(ends[1]).value_or(-1) : -1;
    if (first < 0 || last < first || last - first >= limits::pool_accounts)
        refuse("write a range of at most {} accounts like this: atlas[001-100]",
               with_commas(limits::pool_accounts));
    std::vector<std::string> accounts;
    for (std::int64_t step = 0; step <= last - first; ++step)
        accounts.push_back(fmt::format("{}{:0{}}", prefix, first + step, ends[0].size()));
    return accounts;
}

std::string plain_role(std::string role) {
    for (const std::string_view part : {"/Capability=NULL", "/Role=NULL"}) {
        if (role.ends_with(part)) role.resize(role.size() - part.size());
    }
    return role;
}

const MappingRule* find_rule(std::span<const MappingRule> rules, const GridIdentity& identity) {
    const std::string name = comparable_name(identity.name);
    const auto found = std::ranges::find_if(rules, [&](const MappingRule& rule) {
        return rule.issuer == identity.issuer && holds_for(comparable_name(rule.name), name) &&
               holds_for_any(rule.role, identity.roles) && holds_for(rule.subject, identity.subject) &&
               holds_for_any(rule.group, identity.groups);
    });
    return found == rules.end() ? nullptr : &*found;
}

std::vector<std::string> values_in(std::span<const MappingRule> rules, std::string MappingRule::* member) {
    std::vector<std::string> values;
    for (const MappingRule& rule : rules) {
        if (!(rule.*member).empty() && std::ranges::count(values, rule.*member) == 0)
            values.push_back(rule.*member);
    }
    return values;
}

}  // namespace htcgrid::auth
