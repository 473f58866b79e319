#include "server/identity/issuer_keys.hpp"

#include <nlohmann/json.hpp>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/client/curl.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/identity/grid_token.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// After this time the keys are fetched again, so that one which the issuer has withdrawn stops working.
constexpr Duration key_refresh_age = 1h;
/// While the issuer does not answer, its keys are used for this long.
constexpr Duration longest_key_age = std::chrono::days{4};
/// Anybody can send a token that names an unknown key, and must not be able to flood the issuer through us.
constexpr std::size_t fetches_per_minute = 10;
constexpr long fetch_timeout_seconds = 5;

std::size_t append_up_to_limit(char* data, std::size_t /*unit*/, std::size_t size, void* text) {
    return std::ssize(static_cast<std::string*>(text)->append(data, size)) > mebibyte ? 0 : size;
}

nlohmann::json get_json(api::Curl& curl, const std::string& url, const fs::path& ca_directory) {
    std::string text;
    curl.reset_for(url);
    curl.use_grid_files(std::nullopt, ca_directory);
    curl.set(CURLOPT_PROTOCOLS_STR, "https");
    curl.set(CURLOPT_TIMEOUT, fetch_timeout_seconds);
    curl.set(CURLOPT_WRITEFUNCTION, append_up_to_limit);
    curl.set(CURLOPT_WRITEDATA, &text);
    if (const CURLcode code = curl.perform(); code != CURLE_OK)
        fail(ErrorKind::unavailable, "cannot get {}: {}", quote(url), curl.cause(code));
    constexpr long status_ok = 200;
    nlohmann::json object = nlohmann::json::parse(text, nullptr, false);
    if (curl.status() != status_ok || !object.is_object())
        fail(ErrorKind::unavailable, "{} answers with HTTP status {}, and not with the JSON that is due",
             quote(url), curl.status());
    return object;
}

bool is_usable(const std::optional<store::IssuerKeys>& keys, const std::string& key_id, Duration max_age) {
    return keys && time_now() - keys->fetched < max_age && has_key(keys->key_set, key_id);
}

}  // namespace

std::string fetch_key_set(const std::string& issuer, const fs::path& ca_directory) {
    api::Curl curl;
    const std::string base = issuer.ends_with('/') ? issuer : issuer + "/";
    nlohmann::json metadata = get_json(curl, base + ".well-known/openid-configuration", ca_directory);
    if (!metadata["jwks_uri"].is_string())
        fail(ErrorKind::unavailable, "{} names no jwks_uri", quote(issuer));
    std::string key_set = get_json(curl, metadata["jwks_uri"], ca_directory).dump();
    if (!has_key(key_set, "")) fail(ErrorKind::unavailable, "{} publishes no keys", quote(issuer));
    return key_set;
}

bool IssuerKeyCache::is_fetch_due(Issuer& state, const std::string& key_id) {
    if (is_usable(state.keys, key_id, key_refresh_age)) return false;
    const auto now = Clock::now();
    // A request that the old keys can serve should seldom wait for an issuer that is down.
    if (is_usable(state.keys, key_id, longest_key_age) && state.last_failure &&
        now - *state.last_failure < 5min)
        return false;
    while (!state.recent_fetches.empty() && now - state.recent_fetches.front() > 1min)
        state.recent_fetches.pop_front();
    return state.recent_fetches.size() < fetches_per_minute;
}

void IssuerKeyCache::refresh(db::Connection& connection, const std::string& issuer, Issuer& state,
                             const std::string& key_id) {
    const std::optional<store::IssuerKeys> stored = store::read_issuer_keys(connection, issuer);
    std::unique_lock lock{mutex_};
    if (stored && (!state.keys || stored->fetched > state.keys->fetched)) state.keys = stored;
    if (!is_fetch_due(state, key_id)) return;
    state.recent_fetches.push_back(Clock::now());
    lock.unlock();
    store::IssuerKeys fresh{.fetched = time_now()};
    const std::optional<Error> failure =
        error_from([&] { fresh.key_set = fetch_key_set(issuer, ca_directory_); });
    if (!failure) store::put_issuer_keys(connection, issuer, fresh);
    lock.lock();
    if (!failure) {
        state.keys = std::move(fresh);
        return;
    }
    state.last_failure = Clock::now();
    state.problem = failure->what();
    log::warn("the keys of {} stay as they were: {}", issuer, state.problem);
}

std::string IssuerKeyCache::key_set_for(db::Connection& connection, const std::string& issuer,
                                        const std::string& key_id) {
    std::unique_lock lock{mutex_};
    Issuer& state = issuers_[issuer];
    if (!state.keys || is_fetch_due(state, key_id)) {
        const bool can_do_without = is_usable(state.keys, key_id, longest_key_age);
        lock.unlock();
        if (const std::unique_lock turn{state.fetching, can_do_without ? 0s : 2s})
            refresh(connection, issuer, state, key_id);
        else if (!can_do_without)
            fail(ErrorKind::unavailable, "the keys of {} are being fetched", quote(issuer),
                 Remedy{"try again"});
        lock.lock();
    }
    if (!state.keys || time_now() - state.keys->fetched > longest_key_age)
        fail(ErrorKind::unavailable, "the token cannot be checked without its issuer's keys: {}",
             state.problem);
    return state.keys->key_set;
}

}  // namespace htcgrid::server
