#include "server/service_setup.hpp"

#include "gram_adapter/arc/protocol.hpp"
#include "gram_adapter/arc/translate.hpp"
#include "gram_adapter/gram5/protocol.hpp"
#include "gram_adapter/ws/protocol.hpp"
#include "infoprovider/formats.hpp"
#include "launcher/dispatcher/identity.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/upgrade/old_rows.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* identity_file = "dispatcher.pem";
constexpr const char* sealing_file = "sealing-secret";
constexpr const char* delegation_file = "delegation.pem";

constexpr std::array grid_protocols{&ws::protocol, &gram5::protocol, &arc::protocol};

seg::Message compose(const store::DueCallback& callback, const store::GridJob& job,
                     const Progress& progress) {
    auto [headers, body] = grid_protocol(job.protocol).compose(callback, job, progress);
    return {std::move(headers), std::move(body)};
}

}  // namespace

net::TlsIdentity Secrets::dispatcher_identity() const {
    return dispatcher::load_or_create_identity(directory / identity_file);
}

std::string Secrets::sealing_secret() const {
    const fs::path file = directory / sealing_file;
    if (!fs::exists(file)) replace_file(file, random_token() + random_token());
    return read_file(file, kibibyte);
}

auth::Credential Secrets::delegation() const {
    return auth::load_or_create_self_signed(directory / delegation_file, "htcgrid delegation",
                                            auth::make_rsa_key);
}

bool Secrets::is_complete() const {
    return std::ranges::all_of(
        std::array{identity_file, sealing_file, delegation_file},
        [&](const char* name) { return ::access((directory / name).c_str(), R_OK) == 0; });
}

bool prepare_database(const std::string& conninfo, const Settings& settings, const Secrets& secrets,
                      const SignalWaiter& signals, const std::string& data_stamp) {
    store::use_sealing_secret(secrets.sealing_secret());
    // The margin is for a node's clock, and for its tasks to die.
    const Duration restore_wait = settings.offline_limit + settings.lease / 4 + 3s;
    db::Connection connection{conninfo};
    log::RateLimitedWarning warn;
    for (auto pause = 10ms;; pause = std::min(pause + 10ms, 500ms)) {
        try {
            db::migrate(connection);
            store::check_installation(connection, store::ServiceFacts{restore_wait, data_stamp});
            while (upgrade::convert_some_old_rows(connection)) {
                if (signals.wait(0ms)) return false;
            }
            return true;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            if (pause >= 200ms) warn(error.what());
        }
        if (signals.wait(pause)) return false;
    }
}

void prepare_file_store(const std::string& conninfo, const fs::path& directory, store::StoreOwner owner) {
    db::Connection connection{conninfo};
    store::open_file_store(connection, directory, owner);
}

dispatcher::Service::Options dispatcher_options(const std::string& conninfo, const LiveSettings& settings,
                                                const Secrets& secrets) {
    return {.conninfo = conninfo,
            .settings = settings,
            .identity = secrets.dispatcher_identity(),
            .sealing_secret = secrets.sealing_secret()};
}

db::HintBus::Subscription reload_on_request(const LiveSettings& settings, db::HintBus& hints) {
    return hints.subscribe([settings](const db::Hint& hint) {
        if (hint.settings) settings.reload_and_log();
    });
}

std::string listener_stamp(const GridSettings& settings, const GridSecurity& security) {
    return fmt::format("{} {} {} {} {} {}", settings.listen, settings.host_name, settings.notify_attempts,
                       security.directory.native(), file_stamp(security.host_certificate()),
                       file_stamp(security.host_key()));
}

const gram::Protocol& grid_protocol(store::GridProtocol id) {
    return **std::ranges::find(grid_protocols, id, &gram::Protocol::id);
}

Gateway::Options https_options(const std::string& conninfo, const ApiContext& api,
                               const GridSecurity& security, const Secrets& secrets) {
    const gram::ProtocolContext grid_context{
        .settings = api.settings,
        .ca_directory = security.authorities(),
        .delegation = secrets.delegation(),
        .sealing_secret = secrets.sealing_secret(),
        .started = time_now(),
        .account = api.account,
        .computing_elements =
            [api](db::Connection& connection) {
                return info::mds_computing_elements(build_overview(api, connection).load);
            },
        .glue2_document =
            [api](db::Connection& connection, const std::string& base_url) {
                const Overview view = build_overview(api, connection);
                return info::glue2_xml(view.load, {base_url + "/arex", arc::runtime_environments(view.sites),
                                                   api.settings->keep_jobs});
            }};
    const TlsEndpoint endpoint{{api.settings->grid.listen},
                               auth::load_credential(security.host_certificate(), security.host_key())};
    Gateway::Options options{conninfo, endpoint, api, security, grid_context};
    for (const gram::Protocol* const protocol : grid_protocols) {
        if (const auto& handler = protocol->https) options.protocols.push_back(*handler);
    }
    return options;
}

seg::NotifierOptions notifier_options(const std::string& conninfo, const GridSettings& settings,
                                      const GridSecurity& security, const Secrets& secrets) {
    return {.conninfo = conninfo,
            .sender_options = {{security.host_certificate(), security.host_key()},
                               security.authorities(),
                               secrets.sealing_secret()},
            .attempts = settings.notify_attempts,
            .compose = compose};
}

}  // namespace htcgrid::server
