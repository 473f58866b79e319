#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/system/network.hpp"

namespace htcgrid {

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
