#include "server/http/socket_owner.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "libhtcgrid/base/fd.hpp"

namespace htcgrid::server {
namespace {

union SocketAddress {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

void copy_address(const SocketAddress& address, void* host, std::uint16_t& port) {
    if (address.any.sa_family == AF_INET) {
        std::memcpy(host, &address.v4.sin_addr, sizeof address.v4.sin_addr);
        port = address.v4.sin_port;
    } else {
        std::memcpy(host, &address.v6.sin6_addr, sizeof address.v6.sin6_addr);
        port = address.v6.sin6_port;
    }
}

/// The kernel's entry for the socket at `from` that is connected to `to`, as in sock_diag(7).
std::optional<inet_diag_msg> find_socket(const Fd& kernel, const SocketAddress& from,
                                         const SocketAddress& to) {
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{};
    request.header = {
        .nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
    request.body = {.sdiag_family = static_cast<std::uint8_t>(from.any.sa_family),
                    .sdiag_protocol = IPPROTO_TCP,
                    .idiag_states = ~0U,
                    .id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    inet_diag_sockid& id = request.body.id;
    copy_address(from, std::data(id.idiag_src), id.idiag_sport);
    copy_address(to, std::data(id.idiag_dst), id.idiag_dport);
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } reply{};
    if (::send(kernel.get(), &request, sizeof request, 0) < 0 ||
        ::recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != static_cast<ssize_t>(sizeof reply) ||
        reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return std::nullopt;
    return reply.body;
}

}  // namespace

std::optional<uid_t> loopback_peer_uid(int socket) {
    const Fd kernel{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
    // A caller can cause a shortage of descriptors or memory, and must gain nothing by it.
    if (!kernel && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
        return no_account;
    SocketAddress ours{.v6 = {}};
    SocketAddress theirs{.v6 = {}};
    socklen_t size = sizeof ours;
    if (::getsockname(socket, &ours.any, &size) != 0 || ::getpeername(socket, &theirs.any, &size) != 0)
        return no_account;
    // A socket that has been closed has no inode, and shows as root's. Where there is no such connection, the
    // kernel answers with a listener at that address, which has no peer.
    if (const auto found = find_socket(kernel, theirs, ours))
        return found->idiag_inode != 0 && found->id.idiag_dport != 0 ? found->idiag_uid : no_account;
    // A kernel that can tell at all finds our own end, or else our listener.
    return find_socket(kernel, ours, theirs) ? std::optional{no_account} : std::nullopt;
}

}  // namespace htcgrid::server
