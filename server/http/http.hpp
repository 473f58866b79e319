// Serves HTTP/1.1 with Boost.Beast: on a Unix socket, over TLS, or unencrypted on loopback.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include <htcgrid/error.hpp>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid::server {

/// The other end of a connection, which has one request at a time.
struct Peer {
    std::optional<uid_t> uid;  ///< The kernel reports it on a Unix socket, and a home's own key proves it.
    IpAddress address;
    /// The handshake proves only that the peer has the first certificate's key.
    auth::Chain chain;
    std::optional<auth::VerifiedChain> verified;
    /// Whether it came to the page's port, which every local account can reach.
    bool is_plain = false;
    /// On the page's port, this is the account that has connected, if the kernel can tell. A browser connects
    /// on behalf of any web page, so this proves nothing without a login.
    std::optional<uid_t> loopback_uid;

    bool is_monitor = false;  ///< Whether it came to the port for monitoring, which is plain too.

    [[nodiscard]] bool is_remote() const { return !uid && !is_plain; }
};

struct Request {
    std::string method;
    std::string target;
    std::string host;
    std::string authorization;
    std::optional<std::string> origin;  ///< The origin of the web page that made the request.
    std::string body;
    std::shared_ptr<Peer> peer;
    /// Over TLS these are all the headers, with their names in lower case. Elsewhere there are none.
    std::map<std::string, std::string> headers{};

    [[nodiscard]] std::string_view path() const {
        return std::string_view{target}.substr(0, target.find('?'));
    }
    [[nodiscard]] std::string_view query() const {
        return std::string_view{target}.substr(std::min(path().size() + 1, target.size()));
    }
};

/// The part of a response's body that is read piece by piece, as the client takes it.
struct StreamedBody {
    std::int64_t offset = 0;  ///< Where in the whole body the next piece begins.
    std::int64_t end = 0;
    /// Calls `deliver` from any thread. An empty piece stands for a failure, and closes the connection.
    std::function<void(std::int64_t offset, std::function<void(std::string)> deliver)> read;
};

struct Response {
    unsigned status = 200;
    std::string body;
    const char* content_type = "application/json";
    std::vector<std::pair<std::string, std::string>> headers{};
    std::optional<StreamedBody> rest{};  ///< What follows `body`.
};

/// Gets a request's body piece by piece. It calls `proceed` from any thread, with nothing to get the next
/// piece, or with the response.
using BodyReceiver = std::function<void(std::string piece, bool is_last,
                                        std::function<void(std::optional<Response>)> proceed)>;

/// How large a request's body may be, and the answer if it is larger. With a negative limit that is the
/// answer in any case.
struct BodyPermit {
    std::int64_t limit = 0;
    Response refusal;
    BodyReceiver receiver{};  ///< If this is set, it gets the body, and answers in place of the handler.
};

// Call each once, from any thread.
using Respond = std::function<void(Response)>;
using Admit = std::function<void(BodyPermit)>;

/// Both run on the loop's thread, and must not block.
struct HttpHandlers {
    /// Gets the head of a request whose body may exceed the limit for unauthenticated callers.
    std::function<void(Request, Admit)> admit;
    std::function<void(Request, Respond)> handle;
};

[[nodiscard]] Response error_response(const Error& error);

struct TlsEndpoint {
    Address address;
    auth::Credential credential;
    /// Whether it admits only clients that have the same key, and treats them as our account on the Unix
    /// socket.
    bool is_for_owner = false;
};

struct LoopbackEndpoint {
    std::uint16_t port = 0;
};

struct MonitoringEndpoint {
    Address address;
};

/// Where to listen: a Unix socket's path, or a port.
using ListenEndpoint = std::variant<std::filesystem::path, TlsEndpoint, LoopbackEndpoint, MonitoringEndpoint>;

/// Listens for as long as the result lives. Throws an Error of kind `conflict` if the port is taken.
[[nodiscard]] std::shared_ptr<void> listen_for_http(net::EventLoop& loop, const ListenEndpoint& endpoint,
                                                    HttpHandlers handlers);

}  // namespace htcgrid::server
