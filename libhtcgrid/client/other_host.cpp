#include "libhtcgrid/client/other_host.hpp"

#include <fcntl.h>

#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::api {

std::string address_of_host(const std::string& host) {
    const std::string address =
        is_host_name(host) && !resolve_host(host).empty() ? external_address(host) : "";
    return address.empty() ? "127.0.0.1" : address;
}

std::optional<std::uint16_t> ask_for_port(const Home& home, const std::string& address) {
    const fs::path file = home.host_ports() / address;
    make_private_directory(home.host_ports());
    refresh_directory(home.host_ports());
    // A gateway that is stopping removes the directory, and the caller then asks again.
    const Fd request{::open(file.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600)};
    return to_integer<std::uint16_t>(try_read_file(file).value_or(""));
}

}  // namespace htcgrid::api
