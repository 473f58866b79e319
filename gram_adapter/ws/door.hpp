// WS-GRAM of Globus Toolkit 4.0, with its delegation and index services.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/identity/x509.hpp"
#include "libhtcgrid/store/subscriptions.hpp"

namespace htcgrid::ws {

/// What the door has from the server.
struct DoorContext {
    Settings settings;
    fs::path ca_directory;
    identity::Credential delegation;  ///< Clients delegate to this key.
    std::string sealing_secret;
    Timestamp started;
    /// Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    /// The property ce:GLUECE.
    std::function<std::string(db::Connection&)> computing_elements;
};

struct SoapRequest {
    std::string base_url;  ///< As the client knows us: https://HOST:PORT.
    std::string path;
    std::string body;
    IpAddress peer;
    /// Throws an Error of kind `forbidden` if the caller is unknown.
    std::function<const identity::Caller&()> caller;
};

struct SoapReply {
    unsigned status = 200;
    std::string body;
};

[[nodiscard]] bool is_soap_path(std::string_view path);

[[nodiscard]] SoapReply answer(const DoorContext& context, store::Database& database,
                               const SoapRequest& request);
/// For a request that was turned down before the door saw it.
[[nodiscard]] SoapReply fault_reply(const Error& error);

[[nodiscard]] std::string wsdl(std::string_view base_url);

struct Notification {
    std::vector<std::string> headers;
    std::string body;
};

[[nodiscard]] Notification compose_notification(const store::Notice& notice, const store::GridJob& job,
                                                const Progress& progress);

}  // namespace htcgrid::ws
