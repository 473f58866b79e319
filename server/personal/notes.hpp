// What the processes of personal mode leave for each other in the home.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/error.hpp>

#include "libhtcgrid/system/home.hpp"

namespace htcgrid::server {

/// The last `up --slots`, or else the cores that this process may use.
[[nodiscard]] int read_slots(const Home& home);
void write_slots(const Home& home, int slots);

/// The dispatcher keeps its port across restarts, so that launchers find it again.
[[nodiscard]] std::optional<std::uint16_t> read_port(const Home& home);
void write_port(const Home& home, std::uint16_t port);

[[nodiscard]] fs::path identity_file(const Home& home);

/// Why a service could not start, for `up` to show.
[[nodiscard]] std::optional<Error> read_failure(const Home& home);
void write_failure(const Home& home, const Error& error) noexcept;
void clear_failure(const Home& home);

}  // namespace htcgrid::server
