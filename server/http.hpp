// HTTP/1.1 on a Unix socket, over TLS, or plain on loopback, by Beast.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include <htcgrid/error.hpp>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/identity/trust.hpp"
#include "libhtcgrid/system/network.hpp"

namespace htcgrid::server {

/// The other end of a connection, which has one request at a time.
struct Peer {
    std::optional<uid_t> uid;  ///< On a Unix socket, as the kernel tells it.
    IpAddress address;
    identity::Chain chain;  ///< It has shown that it has the first one's key, and nothing more.
    std::optional<identity::VerifiedChain> verified;
    bool is_plain = false;  ///< On the page's port, which every account of this machine can reach.
    /// There, the account that has connected, if the kernel can tell. A browser connects on behalf of any web
    /// page, so this proves nothing without a login.
    std::optional<uid_t> loopback_uid;

    [[nodiscard]] bool is_remote() const { return !uid && !is_plain; }
};

struct Request {
    std::string method;
    std::string target;
    std::string host;
    std::string authorization;
    std::optional<std::string> origin;  ///< Of the web page that made it.
    std::string body;
    std::shared_ptr<Peer> peer;

    [[nodiscard]] std::string_view path() const {
        return std::string_view{target}.substr(0, target.find('?'));
    }
};

struct Response {
    unsigned status = 200;
    std::string body;
    const char* content_type = "application/json";
};

/// How large a request's body may be, and the answer if it is larger.
struct Admission {
    std::int64_t limit = 0;
    Response refusal;
};

// Call each once, from any thread.
using Respond = std::function<void(Response)>;
using Admit = std::function<void(Admission)>;

/// Both run on the loop's thread, and must not block.
struct HttpHandlers {
    /// Gets the head of a request whose body may be larger than a stranger's can be.
    std::function<void(Request, Admit)> admit;
    std::function<void(Request, Respond)> handle;
};

[[nodiscard]] Response error_response(const Error& error);

struct TlsPlace {
    Address address;
    identity::Credential credential;
};

struct LoopbackPlace {
    std::uint16_t port = 0;
};

/// A socket's path, or a port.
using Place = std::variant<std::filesystem::path, TlsPlace, LoopbackPlace>;

class HttpServer {
public:
    /// Throws an Error of kind `conflict` if the port is taken.
    HttpServer(net::EventLoop& loop, const Place& place, HttpHandlers handlers);

private:
    std::shared_ptr<void> listener_;
};

}  // namespace htcgrid::server
