// The WS-GRAM protocol of Globus Toolkit 4.0, with its delegation and index services.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gram_adapter/protocol/context.hpp"

namespace htcgrid::ws {

using gram::Notification;
using gram::ProtocolContext;

struct SoapRequest {
    std::string base_url;  ///< The gateway's URL as the client knows it: https://HOST:PORT.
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

[[nodiscard]] SoapReply answer(const ProtocolContext& context, store::Database& database,
                               const SoapRequest& request);
/// Formats a fault for a request that was refused before it reached `answer`, or that `answer` threw for.
[[nodiscard]] SoapReply fault_reply(const Error& error);

[[nodiscard]] std::string wsdl(std::string_view base_url);

[[nodiscard]] Notification compose_notification(const store::Notice& notice, const store::GridJob& job,
                                                const Progress& progress);

}  // namespace htcgrid::ws
