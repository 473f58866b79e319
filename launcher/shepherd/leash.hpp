#pragma once

#include <chrono>
#include <optional>

#include "launcher/wire/framing.hpp"
#include "libhtcgrid/system/fd.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// The launcher has stopped a task that was still being prepared.
struct Stopped : std::exception {
    explicit Stopped(wire::Ending cause) : ending{cause} {}
    wire::Ending ending;
};

/// A shepherd's blocking connection to its launcher.
class Leash {
public:
    explicit Leash(Fd socket) : socket_{std::move(socket)} {}

    [[nodiscard]] int fd() const { return is_cut_ ? -1 : socket_.get(); }
    /// Whether the launcher has died.
    [[nodiscard]] bool is_cut() const { return is_cut_; }

    /// Waits for more bytes.
    void fill();
    /// An order that has arrived whole.
    [[nodiscard]] std::optional<wire::ToShepherd> next();
    void send(const wire::FromShepherd& message);

    // These two throw Stopped.
    [[nodiscard]] wire::FilePiece await_piece();
    void pause(std::chrono::milliseconds time);

private:
    [[nodiscard]] std::optional<wire::ToShepherd> next_unless_stopped();

    Fd socket_;
    net::FrameReader reader_;
    bool is_cut_ = false;
};

}  // namespace htcgrid::node
