#include "server/site/readiness.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "libhtcgrid/base/fd.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid::server {

void announce_readiness() {
    std::string path = environment_variable("NOTIFY_SOCKET").value_or("");
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() > sizeof address.sun_path) return;
    if (path.starts_with('@')) path.front() = '\0';  // A name outside the file system.
    path.copy(std::data(address.sun_path), path.size());
    constexpr std::string_view message = "READY=1";
    const Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    ::sendto(socket.get(), message.data(), message.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

}  // namespace htcgrid::server
