// Gets the public keys of the issuers of tokens, and keeps them through an issuer's outage.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/store/grid_users.hpp"

namespace htcgrid::server {

/// Asks the issuer for its JSON Web Key Set. The CAs in the directory are trusted beside the system's. Throws
/// an Error of kind `unavailable`.
[[nodiscard]] std::string fetch_key_set(const std::string& issuer, const fs::path& ca_directory);

/// The keys are also stored in the database, for other gateways and for a restart. It is thread-safe.
class IssuerKeyCache {
public:
    explicit IssuerKeyCache(fs::path ca_directory) : ca_directory_{std::move(ca_directory)} {}

    /// Asks the issuer again if its keys are old, or lack that one. Throws an Error of kind `unavailable` if
    /// it has none that may still be used. The issuer must be one of the settings.
    [[nodiscard]] std::string key_set_for(db::Connection& connection, const std::string& issuer,
                                          const std::string& key_id);

private:
    struct Issuer {
        std::optional<store::IssuerKeys> keys;
        std::deque<Clock::time_point> recent_fetches;
        std::optional<Clock::time_point> last_failure;
        std::string problem;

        std::timed_mutex fetching;  ///< One thread at a time asks the issuer, and holds this meanwhile.
    };

    [[nodiscard]] static bool is_fetch_due(Issuer& state, const std::string& key_id);
    void refresh(db::Connection& connection, const std::string& issuer, Issuer& state,
                 const std::string& key_id);

    fs::path ca_directory_;
    std::mutex mutex_;
    std::map<std::string, Issuer> issuers_;
};

}  // namespace htcgrid::server
