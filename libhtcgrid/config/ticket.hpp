#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/model/overview.hpp"

namespace htcgrid {

struct Address {
    std::string host;
    std::uint16_t port = 0;
};

/// "HOST:PORT" or "[IPV6]:PORT".
[[nodiscard]] Address parse_address(std::string_view text);
[[nodiscard]] std::string to_string(const Address& address);

/// All that a launcher needs to join its partition. It is kept in a private file.
struct Ticket {
    PartitionId partition{};
    std::string secret;
    std::vector<Address> dispatchers;  ///< In the order to try them.
    std::string certificate;           ///< The dispatchers', in PEM.
};

void write_ticket(const std::filesystem::path& file, const Ticket& ticket);

/// Refuses a file that other users can read.
[[nodiscard]] Ticket read_ticket(const std::filesystem::path& file);

}  // namespace htcgrid
