// Addresses and the names of hosts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/base/fd.hpp"

namespace htcgrid {

/// The port of Globus Toolkit 4.
inline constexpr std::uint16_t default_https_port = 8443;

/// The port of a Globus gatekeeper.
inline constexpr std::uint16_t default_gram_port = 2119;

struct Address {
    std::string host;
    std::uint16_t port = 0;

    friend bool operator==(const Address&, const Address&) = default;
};

/// Returns "HOST:PORT" or "[IPV6]:PORT", which `parse_address` in url.hpp reads.
[[nodiscard]] std::string to_string(const Address& address);

/// An IPv4 address is held as IPv6 maps it, so that both spellings are equal.
struct IpAddress {
    std::array<unsigned char, 16> bytes{};
    friend auto operator<=>(const IpAddress&, const IpAddress&) = default;
};

[[nodiscard]] std::optional<IpAddress> parse_ip(std::string_view text);
[[nodiscard]] std::string to_string(const IpAddress& address);
[[nodiscard]] bool is_loopback(const IpAddress& address);

struct Network {
    IpAddress base;
    int prefix_bits = 128;

    [[nodiscard]] bool contains(const IpAddress& address) const;
};

/// Parses "192.0.2.0/24", "2001:db8::/32", or a single address.
[[nodiscard]] Network parse_network(std::string_view text);

/// Chooses which of a host's addresses may be called back: the requester's own, or else one in `allowed`.
[[nodiscard]] std::optional<IpAddress> choose_callback(std::span<const IpAddress> candidates,
                                                       const IpAddress& requester,
                                                       std::span<const Network> allowed);

/// Whether the text is an IP address, or has only the characters that a host name may have.
[[nodiscard]] bool is_host_name(std::string_view text);

/// Returns no addresses if the name is unknown. It may block.
[[nodiscard]] std::vector<IpAddress> resolve_host(const std::string& host);

/// The address by which other machines can reach the host, preferably IPv4. It is empty if the host has only
/// loopback addresses. Throws if there is no such host, unless the name is this machine's.
[[nodiscard]] std::string external_address(const std::string& host);

struct BoundSocket {
    Fd socket;
    std::uint16_t port = 0;
};

/// A TCP socket on some free port of that address. It does not listen yet.
[[nodiscard]] BoundSocket bind_to_any_port(const std::string& host);

/// Opens a blocking TCP connection, on which no single operation takes longer than the timeout.
[[nodiscard]] Fd connect_to(const Address& address, int timeout_seconds);

}  // namespace htcgrid
