#include "server/personal/host_ports.hpp"

#include "libhtcgrid/auth/issue.hpp"
#include "server/http/free_port.hpp"

namespace htcgrid::server {

HostPorts::HostPorts(Home home, Gateway& gateway)
    : home_{std::move(home)},
      gateway_{gateway},
      credential_{auth::load_or_create_self_signed(home_.host_credential(), "htcgrid home",
                                                   auth::make_elliptic_key)} {}

std::uint16_t HostPorts::port_at(const std::string& address) {
    if (!ports_.contains(address)) {
        const std::uint16_t port = on_a_free_port(std::nullopt, [&](std::uint16_t tried) {
            gateway_.listen_also(TlsEndpoint{
                .address = Address{address, tried}, .credential = credential_, .is_for_owner = true});
        });
        ports_[address] = port;
        log::info("commands on other hosts are served at {}", to_string(Address{address, port}));
    }
    return ports_.at(address);
}

void HostPorts::answer_requests() {
    std::error_code ignored;
    for (const auto& request : fs::directory_iterator{home_.host_ports(), ignored}) {
        const std::string address = request.path().filename();
        if (!parse_ip(address)) continue;
        try {
            if (const std::string port = std::to_string(port_at(address)); try_read_file(request) != port)
                replace_file(request, port);
        } catch (const Error& error) {
            warn_(fmt::format("a command on another host cannot be served: {}", error.what()));
            ::unlink(request.path().c_str());
        }
    }
}

}  // namespace htcgrid::server
