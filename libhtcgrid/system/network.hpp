// Addresses and the names of hosts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/system/fd.hpp"

namespace htcgrid {

/// That of Globus Toolkit 4.
inline constexpr std::uint16_t usual_https_port = 8443;

/// That of a Globus gatekeeper.
inline constexpr std::uint16_t usual_gram_port = 2119;

struct Address {
    std::string host;
    std::uint16_t port = 0;
};

/// "HOST:PORT" or "[IPV6]:PORT".
[[nodiscard]] Address parse_address(std::string_view text);
[[nodiscard]] std::string to_string(const Address& address);

/// An IPv4 address is held as IPv6 maps it, so that both spellings are equal.
struct IpAddress {
    std::array<unsigned char, 16> bytes{};
    friend auto operator<=>(const IpAddress&, const IpAddress&) = default;
};

[[nodiscard]] std::optional<IpAddress> parse_ip(std::string_view text);
[[nodiscard]] std::string to_string(const IpAddress& address);

struct Network {
    IpAddress base;
    int prefix_bits = 128;

    [[nodiscard]] bool contains(const IpAddress& address) const;
};

/// "192.0.2.0/24", "2001:db8::/32", or a single address.
[[nodiscard]] Network parse_network(std::string_view text);

/// Of a host's addresses, the one that may be called back: the asker's own, or else one in `allowed`.
[[nodiscard]] std::optional<IpAddress> choose_callback(std::span<const IpAddress> candidates,
                                                       const IpAddress& asker,
                                                       std::span<const Network> allowed);

/// Whether it is made of what names and addresses of hosts are made of.
[[nodiscard]] bool is_host_name(std::string_view text);

/// Empty if the name is unknown. It may block.
[[nodiscard]] std::vector<IpAddress> resolve_host(const std::string& host);

/// The one by which other machines can reach it: IPv4 if there is a choice. Empty if it has only loopback
/// addresses. Throws if there is no such host, unless that is this machine.
[[nodiscard]] std::string outward_address(const std::string& host);

struct BoundSocket {
    Fd socket;
    std::uint16_t port = 0;
};

/// A TCP socket on some free port of that address. It does not listen yet.
[[nodiscard]] BoundSocket bind_to_any_port(const std::string& host);

/// A blocking TCP connection, on which no step takes longer than so many seconds.
[[nodiscard]] Fd connect_to(const Address& address, int patience_seconds);

}  // namespace htcgrid
