#include "tests/simulation/head.hpp"

namespace htcgrid::simulation {

using namespace std::chrono_literals;

Clock::time_point Link::next_arrival(Clock::time_point& last) {
    return last = std::max(last, world_.now() + world_.up_to(5ms));
}

void Link::start(Handlers handlers) {
    handlers_ = std::move(handlers);
    const auto id = head_.accept(shared_from_this());
    id_ = id.value_or(dispatcher::ConnectionId{});
    if (!id) send_down(std::nullopt);
}

void Link::send_up(std::optional<wire::FromLauncher> message) {
    world_.at(next_arrival(last_up_), [self = shared_from_this(), message = std::move(message)] {
        if (self->is_silent_) return;
        if (message && message->has_report()) self->on_report(message->report());
        self->head_.arrive({self->id_, message});
    });
}

void Link::send_down(std::optional<std::string> bytes) {
    launcher_.at(next_arrival(last_down_), [self = shared_from_this(), bytes = std::move(bytes)] {
        if (self->is_silent_ || self->is_closed_) return;
        self->is_closed_ = !bytes;
        bytes ? self->handlers_.on_message(*bytes) : self->handlers_.on_close("the connection was closed");
    });
}

void Link::send(std::string_view bytes) {
    wire::FromLauncher message;
    message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    if (!is_closed_) send_up(std::move(message));
}

void Link::close() {
    if (!std::exchange(is_closed_, true)) send_up(std::nullopt);
}

void Link::stall(Duration time) {
    Clock::time_point& last = world_.one_in(2) ? last_up_ : last_down_;
    last = std::max(last, world_.now() + time);
}

/// Whatever is under way is dropped.
void Link::reset() {
    is_silent_ = true;
    head_.arrive({id_, std::nullopt});
    launcher_.at(world_.now(), [self = shared_from_this()] {
        if (!std::exchange(self->is_closed_, true)) self->handlers_.on_close("the connection was reset");
    });
}

void Link::repeat(const wire::Report& report) {
    wire::FromLauncher message;
    *message.mutable_report()->mutable_starts() = report.starts();
    *message.mutable_report()->mutable_chunks() = report.chunks();
    *message.mutable_report()->mutable_results() = report.results();
    if (!is_closed_) send_up(std::move(message));
}

void Head::start() {
    if (dispatcher_) return;
    dispatcher_ = std::make_unique<dispatcher::Dispatcher>(world_.database(), settings_, *this);
    step_at(world_.now());
}

void Head::kill() {
    process.kill();
    dispatcher_.reset();
    inbox_.clear();
    next_step_ = Clock::time_point::max();
    while (!links_.empty()) close(links_.begin()->first);
}

void Head::hear(const db::Hint& hint) {
    if (!dispatcher_ || (!hint.work && !hint.wishes)) return;
    hint_.merge(hint);
    step_at(world_.now() + world_.up_to(20ms));
}

std::optional<dispatcher::ConnectionId> Head::accept(std::shared_ptr<Link> link) {
    if (!dispatcher_) return std::nullopt;
    return links_.emplace(dispatcher::ConnectionId{++connections_}, std::move(link)).first->first;
}

void Head::arrive(dispatcher::Arrival arrival) {
    if (!links_.contains(arrival.connection)) return;
    if (!arrival.message) links_.erase(arrival.connection);
    inbox_.push_back(std::move(arrival));
    step_at(world_.now() + world_.up_to(10ms));
}

void Head::send(dispatcher::ConnectionId connection, const wire::FromDispatcher& message) {
    if (links_.contains(connection)) links_.at(connection)->send_down(message.SerializeAsString());
}

void Head::close(dispatcher::ConnectionId connection) {
    if (const auto link = links_.extract(connection)) link.mapped()->send_down(std::nullopt);
}

void Head::step_at(Clock::time_point time) {
    if (time >= next_step_) return;
    next_step_ = time;
    process.at(time, [this, time] {
        if (next_step_ == time) step();
    });
}

void Head::step() {
    next_step_ = Clock::time_point::max();
    static_cast<void>(world_.database());
    const auto next = dispatcher_->step(std::exchange(inbox_, {}), std::exchange(hint_, {}), world_.now());
    if (const auto& failure = dispatcher_->last_failure()) on_failure_(*failure);
    step_at(std::max(next, world_.now() + 1ms));
}

}  // namespace htcgrid::simulation
