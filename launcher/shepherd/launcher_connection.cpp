#include "launcher/shepherd/launcher_connection.hpp"

#include <poll.h>

#include <array>
#include <utility>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {
namespace {

constexpr std::chrono::milliseconds max_batch_time{50};

}  // namespace

bool LauncherConnection::has_input_within(std::chrono::milliseconds time) const {
    pollfd watched{fd(), POLLIN, 0};
    return ::poll(&watched, 1, static_cast<int>(time.count())) > 0;
}

void LauncherConnection::fill() {
    static std::array<char, 16 * kibibyte> buffer;
    const ssize_t size = ::read(socket_.get(), buffer.data(), buffer.size());
    if (size > 0) {
        reader_.append({buffer.data(), static_cast<std::size_t>(size)});
    } else if (size == 0 || errno != EINTR) {
        is_closed_ = true;
    }
}

std::optional<wire::ToShepherd> LauncherConnection::next() {
    const auto bytes = reader_.next();
    wire::ToShepherd order;
    if (!bytes || !order.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) return std::nullopt;
    end_batch();
    if (order.has_deadline_ns()) deadline_.set(std::chrono::nanoseconds{order.deadline_ns()});
    if (order.has_stop() && order.has_attempt() && key_of(order.attempt()) != attempt_) order.Clear();
    return order;
}

std::optional<wire::ToShepherd> LauncherConnection::next_unless_stopped() {
    auto order = next();
    if (is_closed_) throw Stopped{wire::LOST};
    if (order && order->has_stop()) throw Stopped{order->stop()};
    return order;
}

wire::FilePiece LauncherConnection::await_piece() {
    for (;; fill()) {
        while (auto order = next_unless_stopped()) {
            if (order->has_piece()) return std::move(*order->mutable_piece());
        }
    }
}

void LauncherConnection::pause(std::chrono::milliseconds time) {
    end_batch();
    if (has_input_within(time)) fill();
    while (next_unless_stopped()) {
    }
}

void LauncherConnection::check_deadline() {
    // A later deadline may have come while the task's files were being prepared.
    if (Clock::now() >= deadline_.time()) pause({});
    if (Clock::now() >= deadline_.time()) throw Stopped{wire::LOST};
}

void LauncherConnection::send(const wire::FromShepherd& message) {
    net::append_frame(unsent_, message.SerializeAsString());
    flush();
}

void LauncherConnection::flush() {
    if (!try_write(socket_.get(), unsent_)) is_closed_ = true;
    unsent_.clear();
}

void LauncherConnection::begin(wire::RunTask& task) {
    attempt_ = key_of(task.attempt());
    for (wire::BatchedTask& batched : *task.mutable_batched_tasks())
        batched_tasks_.push_back(std::move(batched));
    if (!batched_tasks_.empty()) batch_deadline_ = Clock::now() + max_batch_time;
}

bool LauncherConnection::finish(wire::FromShepherd message, wire::RunTask& task) {
    if (batched_tasks_.empty() || is_closed_ || Clock::now() >= batch_deadline_) {
        batched_tasks_.clear();
        batch_deadline_ = Clock::time_point::max();
        send(message);
        return false;
    }
    message.set_has_started_next(true);
    net::append_frame(unsent_, message.SerializeAsString());
    *task.mutable_attempt() = batched_tasks_.front().attempt();
    *task.mutable_detail() = std::move(*batched_tasks_.front().mutable_detail());
    batched_tasks_.pop_front();
    attempt_ = key_of(task.attempt());
    return true;
}

void LauncherConnection::end_batch() {
    if (std::exchange(batch_deadline_, Clock::time_point::max()) == Clock::time_point::max()) return;
    batched_tasks_.clear();
    wire::FromShepherd message;
    message.set_returns_batched_tasks(true);
    send(message);
}

}  // namespace htcgrid::node
