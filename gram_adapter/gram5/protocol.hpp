// The GRAM5 protocol. One port does the work of both Globus's gatekeeper and its job manager.
#pragma once

#include "gram_adapter/gram5/message_exchange.hpp"
#include "gram_adapter/protocol/protocol.hpp"
#include "gram_adapter/protocol/proxy_key_cache.hpp"

namespace htcgrid::gram5 {

struct Context {
    gram::ProtocolContext common;
    std::uint16_t port = 0;
    auth::Certificate host_certificate;
    std::unique_ptr<gram::ProxyKeyCache> keys = std::make_unique<gram::ProxyKeyCache>();
};

using gram::AuthenticatedClient;

extern const gram::Protocol protocol;

/// Throws an Error for anything but success.
[[nodiscard]] Reply answer(const Context& context, store::Database& database,
                           const AuthenticatedClient& client, const Request& request);
/// Formats a refusal as this kind of request expects.
[[nodiscard]] Reply refusal(const Request& request, const Error& error);

[[nodiscard]] gram::Notification compose_callback(const store::DueCallback& callback,
                                                  const store::GridJob& job, const Progress& progress);

}  // namespace htcgrid::gram5
