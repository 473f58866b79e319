#include "server/endpoints/protocol_bodies.hpp"

#include "libhtcgrid/config/log.hpp"
#include "server/api/request_identity.hpp"

namespace htcgrid::server {
namespace {

Response plain_response(const gram::HttpHandler& protocol, gram::HttpReply& reply) {
    return {.status = reply.status,
            .body = std::move(reply.body),
            .content_type = reply.content_type != nullptr ? reply.content_type : protocol.content_type,
            .headers = std::move(reply.headers)};
}

std::string read_piece_of(const gram::Download& download, db::Connection& connection, std::int64_t offset) {
    std::string piece = offset < download.size ? download.read(connection, offset) : "";
    // A stream may have grown since its size was sent.
    piece.resize(std::min(std::ssize(piece), download.size - offset));
    return piece;
}

}  // namespace

Response refusal_for(const gram::HttpHandler& protocol, const Error& error) {
    gram::HttpReply reply = protocol.refusal(error);
    return plain_response(protocol, reply);
}

Response response_for(gram::HttpReply reply, const ProtocolExchange& exchange, db::Connection& connection) {
    Response response = plain_response(exchange.protocol, reply);
    if (!reply.download) return response;
    const auto download = std::make_shared<gram::Download>(std::move(*reply.download));
    response.body = read_piece_of(*download, connection, 0);
    const auto read = [exchange, download](std::int64_t offset,
                                           const std::function<void(std::string)>& deliver) {
        exchange.workers.submit(exchange.client, [download, offset, deliver](store::Database& database) {
            std::string piece;
            if (const auto error =
                    failure_of([&] { piece = read_piece_of(*download, database.connection(), offset); }))
                log::warn("a download broke off: {}", error->what());
            deliver(std::move(piece));
        });
    };
    response.rest = StreamedBody{std::ssize(response.body), download->size, read};
    return response;
}

BodyReceiver receiver_for(gram::Upload upload, const ProtocolExchange& exchange, const Requester& requester) {
    const auto take = [upload = std::move(upload), &protocol = exchange.protocol, requester](
                          store::Database& database, std::string_view piece,
                          bool is_last) -> std::optional<Response> {
        std::optional<gram::HttpReply> reply;
        database.set_requester(requester);
        const auto error = failure_of([&] { reply = upload(database, piece, is_last); });
        database.set_requester({});
        if (error) return refusal_for(protocol, *error);
        return reply ? std::optional{plain_response(protocol, *reply)} : std::nullopt;
    };
    return [exchange, take](std::string piece, bool is_last,
                            const std::function<void(std::optional<Response>)>& proceed) {
        exchange.workers.submit(
            exchange.client, [take, piece = std::move(piece), is_last, proceed](store::Database& database) {
                proceed(take(database, piece, is_last));
            });
    };
}

}  // namespace htcgrid::server
