#include "launcher/node/relay.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/files.hpp"
#include "libhtcgrid/system/host.hpp"
#include "libhtcgrid/system/program.hpp"

namespace htcgrid::node {
namespace {

constexpr const char* own_loopback = "127.0.0.1";

/// Two connections. Neither is read while the other has not taken what came from it, so no buffer grows.
class Splice {
public:
    Splice(Fd caller, Fd callee) : ends_{End{std::move(caller)}, End{std::move(callee)}} {
        const int yes = 1;
        for (const End& end : ends_)
            ::setsockopt(end.socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    }

    void watch(std::vector<pollfd>& watched) const {
        for (const int side : {0, 1}) {
            const int events =
                (ends_.at(1 - side).owed.empty() ? POLLIN : 0) | (ends_.at(side).owed.empty() ? 0 : POLLOUT);
            watched.push_back({events == 0 ? -1 : ends_.at(side).socket.get(), static_cast<short>(events)});
        }
    }

    /// False once either has closed.
    bool move_bytes() { return pass(ends_[0], ends_[1]) && pass(ends_[1], ends_[0]); }

private:
    struct End {
        Fd socket;
        std::string owed;
    };

    static bool pass(const End& from, End& to) {
        if (to.owed.empty()) {
            static std::array<char, 65536> buffer;
            const ssize_t size = ::recv(from.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
            if (size <= 0) return size < 0 && errno == EAGAIN;
            to.owed.assign(buffer.data(), size);
        }
        const ssize_t sent =
            ::send(to.socket.get(), to.owed.data(), to.owed.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0) to.owed.erase(0, sent);
        return sent >= 0 || errno == EAGAIN;
    }

    std::array<End, 2> ends_;
};

void admit_caller(const Fd& listener, const Address& onward, std::list<Splice>& splices) {
    Fd caller{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    // Out of descriptors, the listener would wake us without pause.
    if (!caller) return std::this_thread::sleep_for(std::chrono::milliseconds{10});
    try {
        splices.emplace_back(std::move(caller), connect_to(onward, 5));
    } catch (const Error& error) {
        // The caller is hung up on, and dials again.
        if (error.kind() != ErrorKind::unavailable) throw;
    }
}

}  // namespace

int run_relay(const std::string& port, const std::string& host) {
    raise_descriptor_limit();
    const Address onward = parse_address(fmt::format("{}:{}", own_loopback, port));
    std::string address = outward_address(host.empty() ? host_name() : host);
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
        if (watched[1].revents != 0) admit_caller(listener.socket, onward, splices);
    }
}

}  // namespace htcgrid::node
