#include "libhtcgrid/base/network.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

constexpr std::string_view ipv4_prefix = "::ffff:";

Owned<addrinfo, freeaddrinfo> look_up(const Address& address) {
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found) != 0)
        return {};
    return Owned<addrinfo, freeaddrinfo>{found};
}

}  // namespace

std::optional<Address> try_parse_address(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    const auto port = to_integer<std::uint16_t>(text.substr(colon + 1));
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (colon == std::string_view::npos || !port || host.empty()) return std::nullopt;
    return Address{.host = std::string{host}, .port = *port};
}

Address parse_address(std::string_view text) {
    std::optional<Address> address = try_parse_address(text);
    if (!address) refuse("{} is not an address", quote(text), Remedy{"write HOST:PORT"});
    return std::move(*address);
}

std::string to_string(const Address& address) {
    const bool is_ipv6 = address.host.find(':') != std::string::npos;
    return fmt::format("{}:{}", is_ipv6 ? "[" + address.host + "]" : address.host, address.port);
}

std::optional<IpAddress> parse_ip(std::string_view text) {
    const bool is_ipv4 = text.find(':') == std::string_view::npos;
    const std::string as_ipv6 =
        fmt::format("{}{}", is_ipv4 ? ipv4_prefix : "", text.substr(0, text.find('%')));
    IpAddress address;
    if (text.find('.') == std::string_view::npos && is_ipv4) return std::nullopt;
    if (::inet_pton(AF_INET6, as_ipv6.c_str(), address.bytes.data()) != 1) return std::nullopt;
    return address;
}

std::string to_string(const IpAddress& address) {
    std::array<char, INET6_ADDRSTRLEN> buffer{};
    const std::string text = ::inet_ntop(AF_INET6, address.bytes.data(), buffer.data(), buffer.size());
    const bool is_ipv4 = text.starts_with(ipv4_prefix) && text.find('.') != std::string::npos;
    return is_ipv4 ? text.substr(ipv4_prefix.size()) : text;
}

bool Network::contains(const IpAddress& address) const {
    for (int bit = 0; bit < prefix_bits; ++bit) {
        const unsigned difference = base.bytes.at(bit / 8) ^ address.bytes.at(bit / 8);
        if ((difference & (0x80U >> static_cast<unsigned>(bit % 8))) != 0) return false;
    }
    return true;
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
        const std::string text = to_string(address);
        if (text == "0.0.0.0" || text == "::")
            refuse("{} is not an address that a node could connect to", quote(host));
        if (text.starts_with("127.") || text == "::1" || text.starts_with("fe80:")) continue;
        if (best.empty() || best.find(':') != std::string::npos) best = text;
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
