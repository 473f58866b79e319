#pragma once

#include <chrono>
#include <deque>
#include <optional>

#include "launcher/shepherd/offline_deadline.hpp"
#include "launcher/wire/framing.hpp"
#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/system/fd.hpp"
#include "libhtcgrid/system/process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// The launcher has stopped a task that was still being prepared.
struct Stopped : std::exception {
    explicit Stopped(wire::Ending cause) : ending{cause} {}
    wire::Ending ending;
};

/// A shepherd's blocking connection to its launcher.
///
/// A word with the launcher costs a fifth of a process's start. So a brief task may come with followers,
/// which run after it, and their results go back together. That ends at any order, or when `due` comes: the
/// results so far are then sent, and the followers that are left go back.
class Leash {
public:
    explicit Leash(Fd socket) : socket_{std::move(socket)} {}

    [[nodiscard]] int fd() const { return is_cut_ ? -1 : socket_.get(); }
    /// Whether the launcher has died.
    [[nodiscard]] bool is_cut() const { return is_cut_; }

    /// Waits for more bytes.
    void fill();
    /// An order that has arrived whole. A stop for another task than the present one comes out empty.
    [[nodiscard]] std::optional<wire::ToShepherd> next();
    void send(const wire::FromShepherd& message);

    void begin(wire::RunTask& task);
    /// Takes the task's result. Says whether there is a follower, and if so puts it in the task's place.
    [[nodiscard]] bool finish(wire::FromShepherd message, wire::RunTask& task);
    [[nodiscard]] Clock::time_point due() const { return due_; }
    void catch_up();

    /// As the newest order that has been read gave it.
    [[nodiscard]] OfflineDeadline& deadline() { return deadline_; }

    // These throw Stopped.
    /// For the moment before a task's first process is made.
    void check_deadline();
    [[nodiscard]] wire::FilePiece await_piece();
    void pause(std::chrono::milliseconds time);

private:
    [[nodiscard]] std::optional<wire::ToShepherd> next_unless_stopped();

    void flush();

    Fd socket_;
    net::FrameReader reader_;
    bool is_cut_ = false;
    OfflineDeadline deadline_;
    AttemptKey attempt_;
    std::deque<wire::Follower> followers_;
    std::string unsent_;
    Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace htcgrid::node
