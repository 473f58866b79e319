// The set-up of services that personal mode and site mode have in common.
#pragma once

#include "launcher/dispatcher/service.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "seg/notifier.hpp"
#include "server/endpoints/gateway.hpp"

namespace htcgrid::server {

/// A private directory of secrets that all services of one database share. Each is made on first use.
struct Secrets {
    fs::path directory;

    [[nodiscard]] net::TlsIdentity dispatcher_identity() const;
    /// Returns the secret that seals delegated proxies and environments in the database.
    [[nodiscard]] std::string sealing_secret() const;
    /// Clients delegate to this key.
    [[nodiscard]] auth::Credential delegation() const;
    [[nodiscard]] bool is_complete() const;
};

/// Waits for the database, brings its schema and rows up to date, and checks whether it has been restored.
/// Returns false if a signal came first. Only personal mode has a `data_stamp`.
[[nodiscard]] bool prepare_database(const std::string& conninfo, const Settings& settings,
                                    const Secrets& secrets, const SignalWaiter& signals,
                                    const std::string& data_stamp = {});

/// Opens the file store, for a service that moves tasks' files or output.
void prepare_file_store(const std::string& conninfo, const fs::path& directory, store::StoreOwner owner);

[[nodiscard]] dispatcher::Service::Options dispatcher_options(const std::string& conninfo,
                                                              const LiveSettings& settings,
                                                              const Secrets& secrets);

/// Reads the settings again whenever an administrator asks for that, for as long as the result lives. Call it
/// before anything else subscribes, so that whatever the hint wakes finds the new settings.
[[nodiscard]] db::HintBus::Subscription reload_on_request(const LiveSettings& settings, db::HintBus& hints);

/// The grid listeners and the notifier are opened again when this changes.
[[nodiscard]] std::string listener_stamp(const GridSettings& settings, const GridSecurity& security);

[[nodiscard]] const gram::Protocol& grid_protocol(store::GridProtocol id);

/// Returns the options of the HTTPS listener that serves the grid protocols. The caller fills in the port.
[[nodiscard]] Gateway::Options https_options(const std::string& conninfo, const ApiContext& api,
                                             const GridSecurity& security, const Secrets& secrets);

[[nodiscard]] seg::NotifierOptions notifier_options(const std::string& conninfo, const GridSettings& settings,
                                                    const GridSecurity& security, const Secrets& secrets);

}  // namespace htcgrid::server
