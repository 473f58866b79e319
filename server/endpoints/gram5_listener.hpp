#pragma once

#include "gram_adapter/gram5/dialogue.hpp"
#include "server/http/http.hpp"

namespace htcgrid::server {

/// Call it once, from any thread.
using Gram5Respond = std::function<void(gram5::Reply)>;
/// It runs on the loop's thread, and must not block.
using Gram5Handler = std::function<void(const gram5::Request&, const Peer&, const Gram5Respond&)>;

/// Listens for as long as the result lives. Throws an Error of kind `conflict` if the port is taken.
[[nodiscard]] std::shared_ptr<void> listen_for_gram5(net::EventLoop& loop, const TlsEndpoint& endpoint,
                                                     Gram5Handler handle);

}  // namespace htcgrid::server
