#include "libhtcgrid/client/local_http.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <limits>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::api {

namespace http = boost::beast::http;

class LocalHttp::Connection {
public:
    explicit Connection(const fs::path& path)
        : socket_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
        sockaddr_un address{.sun_family = AF_UNIX};
        path.native().copy(std::data(address.sun_path), sizeof address.sun_path - 1);
        // NOLINTNEXTLINE(*-reinterpret-cast): as the interface demands
        if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
            throw_unavailable();
    }

    /// Whether the server has closed the connection since its last reply.
    [[nodiscard]] bool is_closed() const {
        pollfd watched{socket_.get(), POLLIN, 0};
        return !keep_alive_ || ::poll(&watched, 1, 0) != 0;
    }

    Reply exchange(const Request& request, Clock::time_point deadline) {
        std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n",
                                       request.method, request.path, request.body.size());
        for (const std::string& header : request.headers) head += header + "\r\n";
        const std::string_view first_piece = request.body.substr(0, 64 * kibibyte);
        write(head.append("\r\n").append(first_piece), deadline);
        write(request.body.substr(first_piece.size()), deadline);
        return read(deadline);
    }

private:
    [[noreturn]] static void throw_unavailable(const std::string& cause = error_text()) {
        throw Error{ErrorKind::unavailable, cause};
    }

    void await(short event, Clock::time_point deadline) const {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        pollfd watched{socket_.get(), event, 0};
        if (left <= 0 ||
            ::poll(&watched, 1,
                   static_cast<int>(std::min<std::int64_t>(left, std::numeric_limits<int>::max()))) == 0)
            throw_unavailable("it took too long");
    }

    /// A server that refuses a request may stop reading it, and its answer is then still to be read.
    void write(std::string_view bytes, Clock::time_point deadline) const {
        while (!bytes.empty()) {
            const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
            if (sent < 0 && errno != EAGAIN && errno != EINTR) return;
            sent < 0 ? await(POLLOUT, deadline) : bytes.remove_prefix(sent);
        }
    }

    Reply read(Clock::time_point deadline) {
        http::response_parser<http::string_body> parser;
        parser.body_limit(std::numeric_limits<std::uint64_t>::max());
        parser.eager(true);
        std::string unparsed;
        std::array<char, 64 * kibibyte> buffer;  // NOLINT(*-member-init): read fills it
        while (!parser.is_done()) {
            await(POLLIN, deadline);
            const ssize_t size = ::read(socket_.get(), buffer.data(), buffer.size());
            if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
            if (size <= 0) throw_unavailable("it closed the connection");
            unparsed.append(buffer.data(), size);
            boost::system::error_code error;
            unparsed.erase(0, parser.put(boost::asio::const_buffer{unparsed.data(), unparsed.size()}, error));
            if (error && error != http::error::need_more) throw_unavailable(error.message());
        }
        keep_alive_ = parser.keep_alive();
        return {parser.get().result_int(), std::move(parser.get().body())};
    }

    Fd socket_;
    bool keep_alive_ = false;
};

LocalHttp::LocalHttp() = default;
LocalHttp::~LocalHttp() = default;

std::optional<Reply> LocalHttp::exchange(const fs::path& socket, const Request& request,
                                         Clock::duration timeout) {
    try {
        if (!connection_ || connection_->is_closed()) connection_ = std::make_unique<Connection>(socket);
        return connection_->exchange(request, Clock::now() + timeout);
    } catch (const Error& error) {
        connection_.reset();
        cause_ = error.what();
        return std::nullopt;
    }
}

}  // namespace htcgrid::api
