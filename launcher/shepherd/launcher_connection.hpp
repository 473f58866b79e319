#pragma once

#include <chrono>
#include <deque>
#include <optional>

#include "launcher/shepherd/offline_deadline.hpp"
#include "libhtcgrid/base/fd.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/process.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// The launcher has stopped a task that was still being prepared.
struct Stopped : std::exception {
    explicit Stopped(wire::Ending cause) : ending{cause} {}
    wire::Ending ending;
};

/// A shepherd's blocking connection to its launcher.
///
/// One round trip between a shepherd and its launcher costs about 20% of starting a process. So a brief task
/// may come with a batch of others, which run after it, and their results are sent together. Any order ends
/// the batch, and so does `batch_deadline`: the results so far are then sent, and the remaining tasks are
/// returned.
class LauncherConnection {
public:
    explicit LauncherConnection(Fd socket) : socket_{std::move(socket)} {}

    [[nodiscard]] int fd() const { return is_closed_ ? -1 : socket_.get(); }
    /// Whether the launcher has died.
    [[nodiscard]] bool is_closed() const { return is_closed_; }

    [[nodiscard]] bool has_input_within(std::chrono::milliseconds time) const;
    /// Waits for more bytes.
    void fill();
    /// Returns the next complete order, if any. A stop for any task but the current one is returned empty.
    [[nodiscard]] std::optional<wire::ToShepherd> next();
    void send(const wire::FromShepherd& message);

    void begin(wire::RunTask& task);
    /// Takes the task's result. If a batched task is next, puts it in `task` and returns true.
    [[nodiscard]] bool finish(wire::FromShepherd message, wire::RunTask& task);
    [[nodiscard]] Clock::time_point batch_deadline() const { return batch_deadline_; }

    void end_batch();

    /// The deadline from the newest order that has been read.
    [[nodiscard]] OfflineDeadline& deadline() { return deadline_; }

    // The next three functions throw Stopped.
    /// Checks the offline deadline, just before a task's first process is started.
    void check_deadline();
    [[nodiscard]] wire::FilePiece await_piece();
    void pause(std::chrono::milliseconds time);

private:
    [[nodiscard]] std::optional<wire::ToShepherd> next_unless_stopped();

    void flush();

    Fd socket_;
    net::FrameReader reader_;
    bool is_closed_ = false;
    OfflineDeadline deadline_;
    AttemptKey attempt_;
    std::deque<wire::BatchedTask> batched_tasks_;
    std::string unsent_;
    Clock::time_point batch_deadline_ = Clock::time_point::max();
};

}  // namespace htcgrid::node
