#include "server/personal/grid_security.hpp"

#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::server {
namespace {

using auth::Credential;

constexpr std::chrono::years lifetime{20};

/// Each home has its own part of the name space, so that trusting its CA means no more than that.
class OwnAuthority {
public:
    explicit OwnAuthority(const GridSecurity& security) {
        const fs::path file = security.directory / "ca.pem";
        if (!fs::exists(file)) {
            const auth::CertificateSpec order{
                {{"O", "htcgrid"}, {"OU", random_token().substr(0, 12)}, {"CN", "CA"}},
                time_now() + lifetime,
                true};
            replace_file(file, to_pem(auth::issue_self_signed(order, auth::make_rsa_key())));
        }
        credential_ = auth::load_credential(file, file);
        const std::string name = auth::subject_of(credential_.chain.front());
        unit_ = split(split(name, '/').at(2), '=').back();
        const fs::path stem = security.authorities() / auth::hashed_name(credential_.chain.front());
        write_if_missing(stem.native() + ".0", auth::to_pem(credential_.chain.front()));
        write_if_missing(stem.native() + ".signing_policy",
                         fmt::format("access_id_CA X509 '{}'\npos_rights globus CA:sign\ncond_subjects "
                                     "globus '\"/O=htcgrid/OU={}/*\"'\n",
                                     name, unit_));
    }

    [[nodiscard]] Credential issue(const std::string& name, std::vector<std::string> hosts = {}) const {
        constexpr std::size_t longest_name = 64;
        return auth::issue_certificate(
            {.name = {{"O", "htcgrid"}, {"OU", unit_}, {"CN", name.substr(0, longest_name)}},
             .expiry = auth::expiry_of(credential_.chain),
             .hosts = std::move(hosts)},
            auth::make_rsa_key(), credential_);
    }

    static void write_if_missing(const fs::path& file, std::string_view content) {
        if (!fs::exists(file)) replace_file(file, content);
    }

private:
    Credential credential_;
    std::string unit_;
};

bool has_certificate_for(const GridSecurity& security, const std::string& host_name) {
    try {
        return auth::is_for_host(
            auth::load_credential(security.host_certificate(), security.host_key()).chain.front(), host_name);
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

fs::path own_proxy(const Home& home) {
    return home.grid_security() / "proxy.pem";
}

void make_own_grid_security(const Home& home, const std::string& host_name) {
    const GridSecurity security{home.grid_security()};
    make_private_directory(security.directory);
    make_directories(security.authorities());
    const OwnAuthority authority{security};
    if (!has_certificate_for(security, host_name)) {
        const Credential host = authority.issue(host_name, {host_name, "localhost", "127.0.0.1", "::1"});
        replace_file(security.host_key(), auth::to_pem(host.key));
        replace_file(security.host_certificate(), auth::to_pem(host.chain.front()));
    }
    const std::string account = account_of(::geteuid()).name;
    if (!fs::exists(own_proxy(home)))
        replace_file(own_proxy(home),
                     to_pem(auth::issue_proxy(authority.issue(account), auth::make_rsa_key())));
    const std::string subject =
        auth::subject_of(auth::load_credential(own_proxy(home), own_proxy(home)).chain.back());
    OwnAuthority::write_if_missing(security.grid_map(),
                                   fmt::format("\"{}\" {}\n", replace_all(subject, "\\", "\\\\"), account));
}

std::vector<std::string> check_grid_security(const GridSecurity& security, const GridSettings& settings) {
    const std::string& host_name = settings.host_name;
    const std::string certificate = quote(security.host_certificate().native());
    const Credential host = auth::load_credential(security.host_certificate(), security.host_key());
    if (const Timestamp expiry = auth::expiry_of(host.chain); expiry < time_now())
        refuse("{} expired at {}", certificate, format_utc(expiry), Remedy{"renew it"});
    if (std::error_code ignored; !fs::is_directory(security.authorities(), ignored))
        refuse("there is no directory {}, which is to hold the CAs", quote(security.authorities().native()));
    std::vector<std::string> warnings;
    const bool needs_map = settings.rules.empty() || fs::exists(security.grid_map());
    const auth::GridMap map{needs_map ? read_file(security.grid_map(), limits::grid_map_bytes) : ""};
    warnings.reserve(map.problems().size() + 1);
    for (const std::string& problem : map.problems())
        warnings.push_back(printable(security.grid_map().native()) + ", " + problem);
    if (!auth::is_for_host(host.chain.front(), host_name))
        warnings.push_back(
            fmt::format("{} is not for {}, so clients will distrust it: set grid.host_name in htcgrid.toml",
                        certificate, host_name));
    return warnings;
}

}  // namespace htcgrid::server
