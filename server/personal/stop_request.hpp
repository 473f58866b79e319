#pragma once

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

/// Stops the home's gateway on whichever host it runs, through a file that its supervisor looks for. No
/// temporary gateway starts while this object lives.
class StopRequest {
public:
    /// Returns once the gateway has stopped, and throws if it does not.
    explicit StopRequest(const Home& home);

    /// Whether somebody has asked the gateway that runs now to stop.
    [[nodiscard]] static bool is_made(const Home& home);
    /// Waits until no request is left. One that stays too long is from a command that has died.
    static void await_none(const Home& home);

private:
    TemporaryFile file_;
};

}  // namespace htcgrid::server
