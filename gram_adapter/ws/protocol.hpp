// The WS-GRAM protocol of Globus Toolkit 4.0, with its delegation and index services.
#pragma once

#include "gram_adapter/protocol/protocol.hpp"

namespace htcgrid::ws {

using gram::HttpReply;
using gram::HttpRequest;
using gram::Notification;
using gram::ProtocolContext;

extern const gram::Protocol protocol;

[[nodiscard]] Notification compose_notification(const store::DueCallback& callback, const store::GridJob& job,
                                                const Progress& progress);

}  // namespace htcgrid::ws
