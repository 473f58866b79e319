#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/model/partition.hpp"

namespace htcgrid {

/// A batch script passes this variable to the launcher. It holds the environment as it was before the site's
/// set-up ran.
inline constexpr const char* before_setup_variable = "HTCGRID_BEFORE_SETUP";

/// `htcgrid-launcher --relay PORT HOST` prints the greeting, and then where it listens.
inline constexpr std::string_view relay_flag = "--relay";
inline constexpr std::string_view relay_greeting = "htcgrid relays from ";

/// All that a launcher needs to join its partition. It is kept in a private file.
struct Ticket {
    PartitionId partition{};
    std::string secret;
    std::vector<Address> dispatchers;  ///< The launcher tries them in this order.
    std::string certificate;           ///< The dispatchers' certificate, in PEM.
};

/// Rotates the list so that different partitions try different dispatchers first, which spreads the load.
[[nodiscard]] std::vector<Address> order_for_partition(std::vector<Address> dispatchers,
                                                       PartitionId partition);

[[nodiscard]] std::string ticket_text(const Ticket& ticket);
void write_ticket(const std::filesystem::path& file, const Ticket& ticket);

/// Refuses a file that other users can read.
[[nodiscard]] Ticket read_ticket(const std::filesystem::path& file);

}  // namespace htcgrid
