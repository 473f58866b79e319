// GRAM5, as Globus's gatekeeper and job manager serve it, on one port.
#pragma once

#include "gram_adapter/door/context.hpp"
#include "gram_adapter/gram5/dialogue.hpp"
#include "gram_adapter/gram5/key_maker.hpp"

namespace htcgrid::gram5 {

struct Context {
    gram::DoorContext door;
    std::uint16_t port = 0;
    identity::Certificate host_certificate;
    std::unique_ptr<KeyMaker> keys = std::make_unique<KeyMaker>();
};

struct Client {
    IpAddress address;
    identity::Chain chain;
    identity::Caller caller;
};

/// Throws an Error for anything but success.
[[nodiscard]] Reply answer(const Context& context, store::Database& database, const Client& client,
                           const Request& request);
/// In the form that this kind of request expects.
[[nodiscard]] Reply refusal(const Request& request, const Error& error);

[[nodiscard]] gram::Notification compose_callback(const store::Notice& notice, const store::GridJob& job,
                                                  const Progress& progress);

}  // namespace htcgrid::gram5
