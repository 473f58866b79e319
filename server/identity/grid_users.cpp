#include "server/identity/grid_users.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/bans.hpp"

namespace htcgrid::server {
namespace {

/// Roles are verified again this often, so that a change to the trusted VOMS servers soon counts.
constexpr std::chrono::minutes max_role_age{1};

auth::Caller caller_by_rule(const auth::MappingRule& rule, const std::string& subject,
                            db::Connection& connection) {
    if (rule.pool.empty()) return {.accounts = {rule.account}, .subject = subject, .project = rule.project};
    store::check_not_banned(connection, subject);  // Or a banned person would use up an account.
    const std::string account = store::assign_pool_account(connection, subject, rule.pool);
    return {.accounts = {account}, .subject = subject, .project = rule.project};
}

}  // namespace

bool needs_roles(const auth::Chain& chain, std::span<const auth::MappingRule> rules) {
    return std::ranges::any_of(rules, [](const auth::MappingRule& rule) { return !rule.role.empty(); }) &&
           std::ranges::any_of(chain, auth::has_voms_attributes);
}

auth::Caller GridUsers::by_certificate(const auth::Chain& chain, std::optional<auth::VerifiedChain>& verified,
                                       db::Connection& connection, Requester& requester) {
    if (!verified || !verified->is_current()) verified = auth::verify_chain(chain, security_.authorities());
    const std::string& name = requester.subject = verified->subject;
    if (verified->is_limited)
        fail(ErrorKind::forbidden, "the proxy of {} is limited", quote(name), Remedy{"use a full one"});
    const std::shared_ptr<const Settings> settings = settings_.get();
    auth::GridIdentity identity{.name = name};
    if (needs_roles(chain, settings->grid.rules)) {
        identity.roles = verify_once(auth::to_pem(chain), [&] {
                             VerifiedRoles found = verify_roles(chain, security_);
                             found.expiry = std::min<Timestamp>(found.expiry, time_now() + max_role_age);
                             return found;
                         }).roles;
    }
    const auth::MappingRule* const rule = auth::find_rule(settings->grid.rules, identity);
    auth::Caller caller = rule != nullptr ? caller_by_rule(*rule, name, connection)
                                          : auth::Caller{accounts_in_grid_map(name), name};
    if (caller.accounts.empty())
        fail(ErrorKind::forbidden, "{} is not mapped to an account: it must be added to the grid-mapfile{}",
             quote(name),
             settings->grid.rules.empty() ? "" : ", or have a name or a VOMS role that a rule maps",
             Remedy{"send that name to the gateway's administrator"});
    caller.expiry = auth::expiry_of(chain);
    return caller;
}

auth::Caller GridUsers::by_token(const std::string& text, bool may_verify, db::Connection& connection,
                                 Requester& requester) {
    const std::shared_ptr<const Settings> settings = settings_.get();
    const GridToken token = read_grid_token(text);
    check_claims(token, settings->grid, https_port_, time_now());
    const std::string key_set = keys_.key_set_for(connection, token.identity.issuer, token.key_id);
    if (!has_key(key_set, token.key_id))
        fail(ErrorKind::forbidden, "the token cannot be verified: its issuer has no key {}",
             quote(token.key_id));
    verify_once(text + key_set, [&] {
        if (!may_verify)
            fail(ErrorKind::unavailable, "your address has sent too many requests that were refused",
                 Remedy{"try again"});
        verify_token_signature(text, token.identity.issuer, key_set);
        return VerifiedRoles{.expiry = token.expiry};
    });
    requester.subject = token.identity.holder();
    const auth::MappingRule* const rule = auth::find_rule(settings->grid.rules, token.identity);
    if (rule == nullptr)
        fail(ErrorKind::forbidden, "no rule maps the subject or a group of {} to an account",
             quote(requester.subject));
    std::set<auth::Scope> missing = missing_scopes(token, *rule);
    if (missing.size() == auth::all_scopes.size())
        fail(ErrorKind::forbidden,
             "the token of {} has no scope for jobs, such as compute.read or compute.create",
             quote(requester.subject));
    auth::Caller caller = caller_by_rule(*rule, requester.subject, connection);
    caller.missing_scopes = std::move(missing);
    caller.expiry = token.expiry;
    return caller;
}

VerifiedRoles GridUsers::verify_once(std::string_view bytes, const std::function<VerifiedRoles()>& verify) {
    constexpr std::size_t most_results = 100'000;
    const std::string digest = sha256(bytes);
    std::unique_lock lock{mutex_};
    if (const auto found = verified_.find(digest);
        found != verified_.end() && found->second.expiry > time_now())
        return found->second;
    lock.unlock();
    VerifiedRoles result = verify();
    lock.lock();
    if (verified_.size() >= most_results) verified_.clear();
    return verified_[digest] = std::move(result);
}

std::vector<std::string> GridUsers::accounts_in_grid_map(const std::string& name) {
    const fs::path file = security_.grid_map();
    const std::scoped_lock lock{mutex_};
    if (std::string stamp = file_stamp(file); stamp != map_stamp_) {
        map_ = {};
        try {
            if (fs::exists(file) || settings_->grid.rules.empty())
                map_ = auth::GridMap{read_file(file, limits::grid_map_bytes)};
            map_stamp_ = std::move(stamp);
        } catch (const Error& error) {
            log::warn("nobody is mapped: {}", error.what());
            map_stamp_.clear();
        }
        for (const std::string& problem : map_.problems()) log::warn("{}, {}", file.native(), problem);
    }
    return map_.accounts_of(name);
}

}  // namespace htcgrid::server
