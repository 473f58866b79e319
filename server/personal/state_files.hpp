// The small files in the home through which the processes of personal mode pass state to each other.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/error.hpp>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid::server {

/// Whoever starts or stops the home holds this lock, so that on one host they take turns.
[[nodiscard]] inline fs::path lifecycle_lock(const Home& home) {
    return home.run() / "lifecycle.lock";
}

/// Returns the values of the last `up --slots` and `up --resource`. By default the cores are those that this
/// process may use.
[[nodiscard]] ResourceSet read_offered(const Home& home);
void write_offered_amounts(const Home& home, const Amounts& amounts);
void write_slots(const Home& home, int slots);

/// Each listener keeps its port across restarts, so that launchers and clients find it again.
enum class ListenerKind { dispatcher, https, gram, page };
[[nodiscard]] std::optional<std::uint16_t> read_port(const Home& home, ListenerKind listener);
void write_port(const Home& home, ListenerKind listener, std::uint16_t port);

/// What `up --grid` asked for. It holds until `down`.
struct GridConfig {
    fs::path security;
    std::optional<std::uint16_t> https_port;
    std::optional<std::uint16_t> gram_port;

    [[nodiscard]] std::string text() const;
};

[[nodiscard]] std::optional<GridConfig> read_grid_config(const Home& home);
/// The grid listeners count as closed until the server has acted on a change.
void write_grid_config(const Home& home, const std::optional<GridConfig>& config);

/// Returns why a service could not start, for `up` to show.
[[nodiscard]] std::optional<Error> read_failure(const Home& home);
void write_failure(const Home& home, const Error& error) noexcept;
void clear_failure(const Home& home);

}  // namespace htcgrid::server
