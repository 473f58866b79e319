// Explains how the gateway would map a proxy or a grid token. It assigns no account, and stores no keys.
#include <fmt/format.h>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/doctor/files.hpp"
#include "libhtcgrid/store/bans.hpp"
#include "server/doctor/checks.hpp"
#include "server/identity/grid_users.hpp"

namespace htcgrid::server {
namespace {

using namespace doctor;

class CredentialCheck {
public:
    CredentialCheck(Findings& findings, const CredentialContext& context)
        : findings_{findings},
          context_{context},
          security_{context.security},
          rules_{context.settings.rules} {}

    void check_proxy(const auth::Chain& chain) {
        const auth::VerifiedChain verified = auth::verify_chain(chain, security_.authorities());
        if (verified.is_limited) refuse("the proxy is limited");
        auth::GridIdentity identity{.name = verified.subject};
        findings_.push_back(good("certificate", fmt::format("{}, until {}", printable(identity.name),
                                                            format_utc(auth::expiry_of(chain)))));
        if (needs_roles(chain, rules_)) {
            identity.roles = verify_roles(chain, security_).roles;
            findings_.push_back(good("VOMS roles", fmt::format("{}", fmt::join(identity.roles, ", "))));
        } else if (std::ranges::any_of(chain, auth::has_voms_attributes)) {
            findings_.push_back(good("VOMS roles", "they are ignored, since no rule names a role"));
        }
        if (explain_rule(identity) != nullptr) return;
        const auto accounts =
            auth::GridMap{try_read_file(security_.grid_map()).value_or("")}.accounts_of(identity.name);
        if (accounts.empty()) refuse("no rule matches it, and the grid-mapfile does not list it");
        findings_.push_back(
            good("mapping", fmt::format("the grid-mapfile gives it the account {}", accounts.front())));
        check_account(accounts.front());
    }

    void check_token(const std::string& text) {
        const GridToken token = read_grid_token(text);
        const auth::GridIdentity& identity = token.identity;
        check_claims(token, context_.settings, context_.https_port, time_now());
        verify_token_signature(text, identity.issuer,
                               fetch_key_set(identity.issuer, security_.authorities()));
        findings_.push_back(
            good("token", fmt::format("{}, until {}", identity.holder(), format_utc(token.expiry))));
        if (!identity.groups.empty())
            findings_.push_back(
                good("groups", printable(fmt::format("{}", fmt::join(identity.groups, ", ")))));
        const auth::MappingRule* const rule = explain_rule(identity);
        if (rule == nullptr) refuse("no rule matches its subject or one of its groups");
        std::vector<std::string_view> missing;
        for (const auth::Scope scope : missing_scopes(token, *rule)) missing.push_back(name_of(scope));
        if (missing.size() == auth::all_scopes.size())
            refuse("it has none of the scopes {}", fmt::join(missing, ", "));
        findings_.push_back(missing.empty()
                                ? good("scopes", "it may submit, read, change and cancel jobs")
                                : warning("scopes", fmt::format("it lacks {}", fmt::join(missing, ", ")),
                                          "ask the issuer for a token with those too"));
    }

private:
    const auth::MappingRule* explain_rule(const auth::GridIdentity& identity) {
        if (context_.database != nullptr) store::check_not_banned(*context_.database, identity.holder());
        const auth::MappingRule* const rule = auth::find_rule(rules_, identity);
        if (rule == nullptr) return nullptr;
        std::optional<std::string> account = rule->account;
        if (!rule->pool.empty())
            account = context_.database == nullptr
                          ? std::nullopt
                          : store::find_pool_account(*context_.database, identity.holder(), rule->pool);
        const std::string given =
            account ? "the account " + *account
                    : fmt::format("a free account from {} to {}", rule->pool.front(), rule->pool.back());
        findings_.push_back(
            good("mapping", fmt::format("rule {} gives it {}{}", rule - rules_.data() + 1, given,
                                        rule->project.empty() ? "" : " and the project " + rule->project)));
        if (account) check_account(*account);
        return rule;
    }

    void check_account(const std::string& account) const {
        if (!find_account(account)) refuse("this host has no account {}", quote(account));
        if (context_.database != nullptr) store::check_not_banned(*context_.database, account);
        context_.check_account(account);
    }

    Findings& findings_;
    const CredentialContext& context_;
    GridSecurity security_;
    std::span<const auth::MappingRule> rules_;
};

}  // namespace

Findings explain_credential(const std::string& content, const CredentialContext& context) {
    Findings findings;
    try_check(findings, "credential",
              fmt::format("get another credential, or correct the rules in [[map]] or the files in {}",
                          quote(context.security.native())),
              [&] {
                  CredentialCheck check{findings, context};
                  const std::string text{trim(to_utf8(content))};
                  const auth::Chain chain = auth::read_chain(text);
                  if (chain.empty() && !is_grid_token(text))
                      refuse("the file holds neither a certificate in PEM nor a grid token");
                  chain.empty() ? check.check_token(text) : check.check_proxy(chain);
              });
    return findings;
}

void check_mapping_rules(Findings& findings, const fs::path& directory,
                         std::span<const auth::MappingRule> rules) {
    if (rules.empty()) return;
    const GridSecurity security{directory};
    findings.push_back(check_program(verify_program, "htcgrid-server"));
    for (const std::string& issuer : auth::values_in(rules, &auth::MappingRule::issuer)) {
        const auto failure =
            error_from([&] { static_cast<void>(fetch_key_set(issuer, security.authorities())); });
        findings.push_back(failure
                               ? warning("issuer", failure->what(), "check its URL, its CA and the firewall")
                               : good("issuer", issuer + " publishes its keys"));
    }
    if (!auth::values_in(rules, &auth::MappingRule::role).empty() &&
        !fs::is_directory(security.voms_servers()))
        findings.push_back(fault(
            "VOMS servers",
            fmt::format("a rule names a role, and there is no {}", quote(security.voms_servers().native())),
            "put each organisation's .lsc files there"));
    for (const auth::MappingRule& rule : rules) {
        const std::vector<std::string> accounts = rule.pool.empty() ? std::vector{rule.account} : rule.pool;
        const auto missing =
            std::ranges::find_if(accounts, [](const std::string& name) { return !find_account(name); });
        if (missing != accounts.end())
            findings.push_back(fault("mapping",
                                     fmt::format("rule {} names the account {}, which this host lacks",
                                                 &rule - rules.data() + 1, quote(*missing)),
                                     "make the account, or correct the rule"));
    }
}

}  // namespace htcgrid::server
