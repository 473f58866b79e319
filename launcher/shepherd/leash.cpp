#include "launcher/shepherd/leash.hpp"

#include <poll.h>

#include <array>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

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
    if (pollfd watched{fd(), POLLIN, 0}; ::poll(&watched, 1, static_cast<int>(time.count())) > 0) fill();
    static_cast<void>(next_unless_stopped());
}

void Leash::send(const wire::FromShepherd& message) {
    std::string frame;
    net::append_frame(frame, message.SerializeAsString());
    if (!try_write(socket_.get(), frame)) is_cut_ = true;
}

}  // namespace htcgrid::node
