#include "server/site/reload_check.hpp"

#include <algorithm>
#include <set>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "server/service_setup.hpp"

namespace htcgrid::server {
namespace {

std::set<std::uint16_t> grid_ports_of(const ServiceSettings& service) {
    if (!service.grid_security) return {};
    return {service.https_port, service.gram_port.value_or(service.https_port)};
}

void check_can_listen(const Address& address) {
    using boost::asio::ip::tcp;
    boost::asio::io_context context;
    try {
        const auto found = tcp::resolver{context}.resolve(address.host, std::to_string(address.port));
        const tcp::acceptor trial{context, found.begin()->endpoint()};
    } catch (const boost::system::system_error& error) {
        refuse("cannot listen on {}: {}", to_string(address), error.code().message());
    }
}

}  // namespace

void check_gateway_can_change(const Settings& old, const Settings& next) {
    for (const std::string& admin : next.service.admins) {
        if (std::ranges::count(old.service.admins, admin) == 0 && !find_account(admin))
            refuse("the setting admins has {}, and this host knows no such account", quote(admin));
    }
    if (!next.service.grid_security) {
        if (next.service.gram_port && !old.service.gram_port)
            refuse("grid.gram_port opens nothing without grid.security");
        return;
    }
    if (next.service.gram_port == next.service.https_port) refuse("grid.gram_port is the same as grid.port");
    const GridSecurity security{*next.service.grid_security};
    for (const fs::path& file : {security.host_certificate(), security.host_key()})
        static_cast<void>(read_file(file, mebibyte));
    const std::set<std::uint16_t> open = grid_ports_of(old.service);
    // Port 0 stands for any, which tests only the address of a port that this gateway has open itself.
    for (const std::uint16_t port : grid_ports_of(next.service))
        check_can_listen({next.grid.listen, open.contains(port) ? std::uint16_t{0} : port});
}

}  // namespace htcgrid::server
