#pragma once

#include <optional>

#include "launcher/wire/framing.hpp"
#include "libhtcgrid/system/fd.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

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

private:
    Fd socket_;
    net::FrameReader reader_;
    bool is_cut_ = false;
};

}  // namespace htcgrid::node
