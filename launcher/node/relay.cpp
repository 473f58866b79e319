#include "launcher/node/relay.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::node {
namespace {

constexpr const char* own_loopback = "127.0.0.1";

/// Joins two connections. One is read only when the other has taken all its earlier bytes, so no buffer
/// grows.
class Splice {
public:
    Splice(Fd client, Fd server) : ends_{End{std::move(client)}, End{std::move(server)}} {
        const int yes = 1;
        for (const End& end : ends_)
            ::setsockopt(end.socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    }

    void watch(std::vector<pollfd>& watched) const {
        for (const int side : {0, 1}) {
            const int events = (ends_.at(1 - side).unsent.empty() ? POLLIN : 0) |
                               (ends_.at(side).unsent.empty() ? 0 : POLLOUT);
            watched.push_back({events == 0 ? -1 : ends_.at(side).socket.get(), static_cast<short>(events)});
        }
    }

    /// Returns false once either connection has closed.
    bool move_bytes() { return pass(ends_[0], ends_[1]) && pass(ends_[1], ends_[0]); }

private:
    struct End {
        Fd socket;
        std::string unsent;
    };

    static bool pass(const End& from, End& to) {
        if (to.unsent.empty()) {
            static std::array<char, 65536> buffer;
            const ssize_t size = ::recv(from.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
            if (size <= 0) return size < 0 && errno == EAGAIN;
            to.unsent.assign(buffer.data(), size);
        }
        const ssize_t sent =
            ::send(to.socket.get(), to.unsent.data(), to.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0) to.unsent.erase(0, sent);
        return sent >= 0 || errno == EAGAIN;
    }

    std::array<End, 2> ends_;
};

void accept_client(const Fd& listener, const Address& target, std::list<Splice>& splices) {
    Fd client{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    // When descriptors have run out, the listener stays readable and the loop would spin.
    if (!client) return std::this_thread::sleep_for(std::chrono::milliseconds{10});
    try {
        splices.emplace_back(std::move(client), connect_to(target, 5));
    } catch (const Error& error) {
        // The client's connection is closed, and it will connect again.
        if (error.kind() != ErrorKind::unavailable) throw;
    }
}

}  // namespace

int run_relay(const std::string& port, const std::string& host) {
    raise_descriptor_limit();
    const Address target = parse_address(fmt::format("{}:{}", own_loopback, port));
    std::string address = external_address(host.empty() ? host_name() : host);
    if (address.empty()) address = own_loopback;
    const BoundSocket listener = bind_to_any_port(address);
    ::fcntl(listener.socket.get(), F_SETFL, O_NONBLOCK);
    if (::listen(listener.socket.get(), SOMAXCONN) != 0)
        refuse("cannot listen on {}: {}", address, error_text());
    write_all(STDOUT_FILENO,
              fmt::format("{}{}\n", relay_greeting, to_string(Address{address, listener.port})),
              "standard output");
    for (std::list<Splice> splices;;) {
        std::vector<pollfd> watched{{STDIN_FILENO, POLLIN}, {listener.socket.get(), POLLIN}};
        for (const Splice& splice : splices) splice.watch(watched);
        ::poll(watched.data(), watched.size(), -1);
        if (watched[0].revents != 0) return exit_success;
        std::size_t next = 0;
        splices.remove_if([&](Splice& splice) {
            next += 2;
            return (watched[next].revents | watched[next + 1].revents) != 0 && !splice.move_bytes();
        });
        if (watched[1].revents != 0) accept_client(listener.socket, target, splices);
    }
}

}  // namespace htcgrid::node
