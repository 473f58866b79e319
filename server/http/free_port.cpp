#include "server/http/free_port.hpp"

#include <random>

#include <htcgrid/error.hpp>

namespace htcgrid::server {

std::uint16_t on_a_free_port(std::optional<std::uint16_t> first,
                             const std::function<void(std::uint16_t)>& listen) {
    std::random_device random;
    std::uniform_int_distribution<std::uint16_t> any_port{20'000, 32'000};
    std::uint16_t port = first.value_or(any_port(random));
    for (int tries_left = 50;; --tries_left) {
        try {
            listen(port);
            return port;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::conflict || tries_left == 0) throw;
        }
        port = any_port(random);
    }
}

}  // namespace htcgrid::server
