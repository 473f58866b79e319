#include "launcher/shepherd/leash.hpp"

#include <poll.h>

#include <array>
#include <utility>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {
namespace {

constexpr std::chrono::milliseconds longest_holding{50};

}  // namespace

void Leash::fill() {
    static std::array<char, 16 * kibibyte> buffer;
    const ssize_t size = ::read(socket_.get(), buffer.data(), buffer.size());
    if (size > 0) {
        reader_.feed({buffer.data(), static_cast<std::size_t>(size)});
    } else if (size == 0 || errno != EINTR) {
        is_cut_ = true;
    }
}

std::optional<wire::ToShepherd> Leash::next() {
    const auto bytes = reader_.next();
    wire::ToShepherd order;
    if (!bytes || !order.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) return std::nullopt;
    catch_up();
    if (order.has_deadline_ns()) deadline_.set(std::chrono::nanoseconds{order.deadline_ns()});
    if (order.has_stop() && order.has_attempt() && key_of(order.attempt()) != attempt_) order.Clear();
    return order;
}

std::optional<wire::ToShepherd> Leash::next_unless_stopped() {
    auto order = next();
    if (is_cut_) throw Stopped{wire::LOST};
    if (order && order->has_stop()) throw Stopped{order->stop()};
    return order;
}

wire::FilePiece Leash::await_piece() {
    for (;; fill()) {
        while (auto order = next_unless_stopped()) {
            if (order->has_piece()) return std::move(*order->mutable_piece());
        }
    }
}

void Leash::pause(std::chrono::milliseconds time) {
    catch_up();
    if (pollfd watched{fd(), POLLIN, 0}; ::poll(&watched, 1, static_cast<int>(time.count())) > 0) fill();
    while (next_unless_stopped()) {
    }
}

void Leash::check_deadline() {
    // A later deadline may have come while the task's files were being prepared.
    if (Clock::now() >= deadline_.time()) pause({});
    if (Clock::now() >= deadline_.time()) throw Stopped{wire::LOST};
}

void Leash::send(const wire::FromShepherd& message) {
    net::append_frame(unsent_, message.SerializeAsString());
    flush();
}

void Leash::flush() {
    if (!try_write(socket_.get(), unsent_)) is_cut_ = true;
    unsent_.clear();
}

void Leash::begin(wire::RunTask& task) {
    attempt_ = key_of(task.attempt());
    for (wire::Follower& follower : *task.mutable_followers()) followers_.push_back(std::move(follower));
    if (!followers_.empty()) due_ = Clock::now() + longest_holding;
}

bool Leash::finish(wire::FromShepherd message, wire::RunTask& task) {
    if (followers_.empty() || is_cut_ || Clock::now() >= due_) {
        followers_.clear();
        due_ = Clock::time_point::max();
        send(message);
        return false;
    }
    message.set_goes_on(true);
    net::append_frame(unsent_, message.SerializeAsString());
    *task.mutable_attempt() = followers_.front().attempt();
    *task.mutable_detail() = std::move(*followers_.front().mutable_detail());
    followers_.pop_front();
    attempt_ = key_of(task.attempt());
    return true;
}

void Leash::catch_up() {
    if (std::exchange(due_, Clock::time_point::max()) == Clock::time_point::max()) return;
    followers_.clear();
    wire::FromShepherd message;
    message.set_returns_followers(true);
    send(message);
}

}  // namespace htcgrid::node
