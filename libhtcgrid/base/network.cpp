#include "libhtcgrid/base/network.hpp"

#include <netdb.h>

#include <algorithm>

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v6.hpp>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

namespace ip = boost::asio::ip;

/// Returns an IPv4 address as such.
ip::address unmapped(const IpAddress& address) {
    const ip::address_v6 mapped{address.bytes};
    return mapped.is_v4_mapped() ? ip::address{ip::make_address_v4(ip::v4_mapped, mapped)} : mapped;
}

Owned<addrinfo, freeaddrinfo> look_up(const Address& address) {
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found) != 0)
        return {};
    return Owned<addrinfo, freeaddrinfo>{found};
}

}  // namespace

std::string to_string(const Address& address) {
    const bool is_ipv6 = address.host.find(':') != std::string::npos;
    return fmt::format("{}:{}", is_ipv6 ? "[" + address.host + "]" : address.host, address.port);
}

std::optional<IpAddress> parse_ip(std::string_view text) {
    boost::system::error_code error;
    const ip::address address = ip::make_address(std::string{text}, error);
    if (error) return std::nullopt;
    return IpAddress{
        (address.is_v4() ? ip::make_address_v6(ip::v4_mapped, address.to_v4()) : address.to_v6()).to_bytes()};
}

std::string to_string(const IpAddress& address) {
    return unmapped(address).to_string();
}

bool is_loopback(const IpAddress& address) {
    return unmapped(address).is_loopback();
}

bool Network::contains(const IpAddress& address) const {
    const auto network_of = [&](const IpAddress& member) {
        return ip::make_network_v6(ip::address_v6{member.bytes}, static_cast<unsigned short>(prefix_bits))
            .canonical();
    };
    return network_of(address) == network_of(base);
}

Network parse_network(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '/');
    const int width = text.find(':') == std::string_view::npos ? 32 : 128;
    const auto base = parse_ip(parts.front());
    const int bits = parts.size() == 1 ? width : to_integer<int>(parts.back()).value_or(-1);
    if (!base || parts.size() > 2 || bits < 0 || bits > width)
        refuse("{} is not an address or a network such as 192.0.2.0/24", quote(text));
    return {*base, 128 - width + bits};
}

std::optional<IpAddress> choose_callback(std::span<const IpAddress> candidates, const IpAddress& requester,
                                         std::span<const Network> allowed) {
    if (std::ranges::count(candidates, requester) > 0) return requester;
    for (const IpAddress& candidate : candidates) {
        if (std::ranges::any_of(allowed, [&](const Network& network) { return network.contains(candidate); }))
            return candidate;
    }
    return std::nullopt;
}

bool is_host_name(std::string_view text) {
    return parse_ip(text) || (!text.empty() && text.size() < 254 && is_alphanumeric(text, ".-_"));
}

std::vector<IpAddress> resolve_host(const std::string& host) {
    std::vector<IpAddress> addresses;
    const auto found = look_up({host});
    for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
        std::array<char, NI_MAXHOST> text{};
        ::getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                      NI_NUMERICHOST);
        if (const auto address = parse_ip(text.data())) addresses.push_back(*address);
    }
    return addresses;
}

std::string external_address(const std::string& host) {
    const std::vector<IpAddress> addresses = resolve_host(host);
    if (addresses.empty() && host != host_name()) refuse("there is no host {}", quote(host));
    std::string best;
    for (const IpAddress& address : addresses) {
        if (unmapped(address).is_unspecified())
            refuse("{} is not an address that a node could connect to", quote(host));
        if (is_loopback(address) || ip::address_v6{address.bytes}.is_link_local()) continue;
        if (unmapped(address).is_v4()) return to_string(address);
        best = to_string(address);
    }
    return best;
}

BoundSocket bind_to_any_port(const std::string& host) {
    const auto found = look_up({host});
    if (!found) fail(ErrorKind::unavailable, "there is no host {}", quote(host));
    Fd socket{::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    std::array<char, NI_MAXSERV> port{};
    if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
        ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0)
        fail(ErrorKind::unavailable, "cannot get a port on {}: {}", quote(host), error_text());
    ::getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
    return {std::move(socket), to_integer<std::uint16_t>(port.data()).value_or(0)};
}

Fd connect_to(const Address& address, int timeout_seconds) {
    const auto found = look_up(address);
    if (!found) fail(ErrorKind::unavailable, "there is no host {}", quote(address.host));
    int error = 0;
    for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
        Fd socket{::socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
        const timeval timeout{.tv_sec = timeout_seconds};
        for (const int step : {SO_SNDTIMEO, SO_RCVTIMEO})
            ::setsockopt(socket.get(), SOL_SOCKET, step, &timeout, sizeof timeout);
        if (::connect(socket.get(), entry->ai_addr, entry->ai_addrlen) == 0) return socket;
        error = errno;
    }
    fail(ErrorKind::unavailable, "{} does not answer: {}", printable(to_string(address)), error_text(error));
}

}  // namespace htcgrid
