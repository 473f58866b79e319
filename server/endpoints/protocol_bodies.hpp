// Connects a protocol's replies, uploads and downloads to an HTTP connection. Each piece of a file is one
// turn of a worker, so a slow client holds no thread and no connection to the database.
#pragma once

#include "gram_adapter/protocol/protocol.hpp"
#include "server/background/worker_pool.hpp"
#include "server/http/http.hpp"

namespace htcgrid::server {

struct ProtocolExchange {
    const gram::HttpHandler& protocol;
    WorkerPool& workers;
    std::string client;  ///< The key under which the pieces take their turns.
};

[[nodiscard]] Response refusal_for(const gram::HttpHandler& protocol, const Error& error);

/// It reads the first piece of a download at once, so that a missing file is still an error.
[[nodiscard]] Response response_for(gram::HttpReply reply, const ProtocolExchange& exchange,
                                    db::Connection& connection);

[[nodiscard]] BodyReceiver receiver_for(gram::Upload upload, const ProtocolExchange& exchange,
                                        const Requester& requester);

}  // namespace htcgrid::server
