#include "tests/simulation/dispatcher_process.hpp"

namespace htcgrid::simulation {

using namespace std::chrono_literals;

Clock::time_point SimulatedChannel::next_arrival(Clock::time_point& last) {
    return last = std::max(last, world_.now() + world_.random_up_to(5ms));
}

void SimulatedChannel::start(Handlers handlers) {
    handlers_ = std::move(handlers);
    const auto id = dispatcher_.accept(shared_from_this());
    id_ = id.value_or(dispatcher::ConnectionId{});
    if (!id) send_to_launcher(std::nullopt);
}

void SimulatedChannel::send_to_dispatcher(std::optional<wire::FromLauncher> message) {
    world_.at(next_arrival(last_to_dispatcher_), [self = shared_from_this(), message = std::move(message)] {
        if (self->is_silent_) return;
        if (message && message->has_report()) self->on_report(message->report());
        self->dispatcher_.arrive({self->id_, message});
    });
}

void SimulatedChannel::send_to_launcher(std::optional<std::string> bytes) {
    launcher_.at(next_arrival(last_to_launcher_), [self = shared_from_this(), bytes = std::move(bytes)] {
        if (self->is_silent_ || self->is_closed_) return;
        self->is_closed_ = !bytes;
        bytes ? self->handlers_.on_message(*bytes) : self->handlers_.on_close("the connection was closed");
    });
}

void SimulatedChannel::send(std::string_view bytes) {
    wire::FromLauncher message;
    message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    if (!is_closed_) send_to_dispatcher(std::move(message));
}

void SimulatedChannel::close() {
    if (!std::exchange(is_closed_, true)) send_to_dispatcher(std::nullopt);
}

void SimulatedChannel::stall(Duration time) {
    Clock::time_point& last = world_.one_in(2) ? last_to_dispatcher_ : last_to_launcher_;
    last = std::max(last, world_.now() + time);
}

/// Messages that are in flight are dropped.
void SimulatedChannel::reset() {
    is_silent_ = true;
    dispatcher_.arrive({id_, std::nullopt});
    launcher_.at(world_.now(), [self = shared_from_this()] {
        if (!std::exchange(self->is_closed_, true)) self->handlers_.on_close("the connection was reset");
    });
}

void SimulatedChannel::repeat(const wire::Report& report) {
    wire::FromLauncher message;
    *message.mutable_report()->mutable_starts() = report.starts();
    *message.mutable_report()->mutable_chunks() = report.chunks();
    *message.mutable_report()->mutable_results() = report.results();
    if (!is_closed_) send_to_dispatcher(std::move(message));
}

void DispatcherProcess::start() {
    if (dispatcher_) return;
    dispatcher_ = std::make_unique<dispatcher::Dispatcher>(world_.database(), settings_, *this);
    step_at(world_.now());
}

void DispatcherProcess::kill() {
    process.kill();
    dispatcher_.reset();
    inbox_.clear();
    next_step_ = Clock::time_point::max();
    while (!channels_.empty()) close(channels_.begin()->first);
}

void DispatcherProcess::on_hint(const db::Hint& hint) {
    if (!dispatcher_ || (!hint.work && !hint.pending_actions)) return;
    hint_.merge(hint);
    step_at(world_.now() + world_.random_up_to(20ms));
}

std::optional<dispatcher::ConnectionId> DispatcherProcess::accept(std::shared_ptr<SimulatedChannel> channel) {
    if (!dispatcher_) return std::nullopt;
    return channels_.emplace(dispatcher::ConnectionId{++connections_}, std::move(channel)).first->first;
}

void DispatcherProcess::arrive(dispatcher::IncomingMessage arrival) {
    if (!channels_.contains(arrival.connection)) return;
    if (!arrival.message) channels_.erase(arrival.connection);
    inbox_.push_back(std::move(arrival));
    step_at(world_.now() + world_.random_up_to(10ms));
}

void DispatcherProcess::send(dispatcher::ConnectionId connection, const wire::FromDispatcher& message) {
    if (channels_.contains(connection))
        channels_.at(connection)->send_to_launcher(message.SerializeAsString());
}

void DispatcherProcess::close(dispatcher::ConnectionId connection) {
    if (const auto channel = channels_.extract(connection)) channel.mapped()->send_to_launcher(std::nullopt);
}

void DispatcherProcess::step_at(Clock::time_point time) {
    if (time >= next_step_) return;
    next_step_ = time;
    process.at(time, [this, time] {
        if (next_step_ == time) step();
    });
}

void DispatcherProcess::step() {
    next_step_ = Clock::time_point::max();
    static_cast<void>(world_.database());
    const auto next = dispatcher_->step(std::exchange(inbox_, {}), std::exchange(hint_, {}), world_.now());
    if (const auto& failure = dispatcher_->last_failure()) on_failure_(*failure);
    step_at(std::max(next, world_.now() + 1ms));
}

}  // namespace htcgrid::simulation
