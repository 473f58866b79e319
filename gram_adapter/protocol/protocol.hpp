// The interface of a grid protocol. The server knows a protocol only by this, so another one is a new folder
// and an entry in server/service_setup.cpp. One with its own port also needs a setting for that.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "gram_adapter/protocol/context.hpp"

namespace htcgrid::gram {

struct HttpRequest {
    std::string method;
    std::string base_url;  ///< The gateway's URL as the client knows it: https://HOST:PORT.
    std::string path;
    std::string body;
    IpAddress peer;
    /// Throws an Error of kind `forbidden` if the caller is unknown.
    std::function<const auth::Caller&()> caller;
    std::string query{};
    std::map<std::string, std::string> headers{};  ///< Their names are in lower case.

    [[nodiscard]] std::string header(const std::string& name) const {
        const auto found = headers.find(name);
        return found == headers.end() ? "" : found->second;
    }
};

/// A body that is too large to hold in memory.
struct Download {
    std::int64_t size = 0;
    /// Returns at least one byte from that offset on, or throws.
    std::function<std::string(db::Connection&, std::int64_t offset)> read;
};

struct HttpReply {
    unsigned status = 200;
    std::string body;
    const char* content_type = nullptr;  ///< By default it is that of the protocol.
    std::vector<std::pair<std::string, std::string>> headers{};
    std::optional<Download> download{};  ///< This is set in place of `body`.
};

/// Takes the next piece of a request's body. It returns the reply after the last piece, and nothing before.
using Upload =
    std::function<std::optional<HttpReply>(store::Database&, std::string_view piece, bool is_last)>;

/// How a protocol is served by the HTTPS listener.
struct HttpHandler {
    store::GridProtocol id{};
    std::string_view path_prefix;  ///< The protocol gets the requests whose path begins with this.
    std::int64_t body_limit = 0;
    const char* content_type = nullptr;
    HttpReply (*answer)(const ProtocolContext&, store::Database&, const HttpRequest&) = nullptr;
    /// Formats an error that `answer` has thrown, or with which the listener has refused the request.
    HttpReply (*refusal)(const Error&) = nullptr;
    /// If this is set, it gets the head of each large request. It returns an empty function unless the body
    /// is a file, which is then not bound by `body_limit`.
    Upload (*begin_upload)(const ProtocolContext&, store::Database&, const HttpRequest&) = nullptr;
    /// Whether the protocol checks a token's scopes itself. Otherwise a token needs all of them.
    bool checks_scopes = false;
};

struct AuthenticatedClient {
    IpAddress address;
    auth::Chain chain;
    auth::Caller caller;
};

/// One connection to a protocol's own port, with its TLS. It does no I/O. The client and the server take
/// turns, so two threads never use it at once.
class ProtocolSession {
public:
    ProtocolSession() = default;
    ProtocolSession(const ProtocolSession&) = delete;
    ProtocolSession& operator=(const ProtocolSession&) = delete;
    virtual ~ProtocolSession() = default;

    /// Returns true once a request is complete, which must then be answered or refused. Throws an Error if
    /// TLS fails. There may still be an alert to send.
    [[nodiscard]] virtual bool receive(std::string_view bytes) = 0;
    /// This may block on the database. If it throws an Error, the request is still to be refused.
    virtual void answer(store::Database& database, const AuthenticatedClient& client) = 0;
    virtual void refuse_request(const Error& error) = 0;

    [[nodiscard]] virtual std::string take_output() = 0;
    [[nodiscard]] virtual bool is_secured() const = 0;
    [[nodiscard]] virtual bool is_over() const = 0;
    [[nodiscard]] virtual auth::Chain peer_chain() const = 0;
};

struct OwnPort {
    std::uint16_t number = 0;
    auth::Certificate host_certificate;
    std::shared_ptr<SSL_CTX> tls;
};

using SessionFactory = std::function<std::unique_ptr<ProtocolSession>()>;

/// A protocol has either `https` or `open_port`.
struct Protocol {
    store::GridProtocol id{};
    std::optional<HttpHandler> https{};
    SessionFactory (*open_port)(const ProtocolContext&, const OwnPort&) = nullptr;
    /// Returns the message that tells a subscriber of a job's new state. It is null if there are no
    /// subscribers.
    Notification (*compose)(const store::DueCallback&, const store::GridJob&, const Progress&) = nullptr;
};

}  // namespace htcgrid::gram
