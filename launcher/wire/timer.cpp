#include "launcher/wire/timer.hpp"

#include <cstdint>
#include <optional>
#include <utility>

namespace htcgrid::net {

struct Timer::State {
    std::unique_ptr<Alarm> alarm;
    std::function<void()> on_expiry;
    std::optional<Clock::time_point> expiry;
    std::uint64_t setting = 0;  // An alarm that is already due cannot be cancelled, only outdated.
};

Timer::Timer(TimeSource& time, std::function<void()> on_expiry)
    : time_{time}, state_{std::make_shared<State>(State{time.make_alarm(), std::move(on_expiry)})} {}

void Timer::set(Clock::duration delay) {
    const Clock::time_point expiry = time_.now() + delay;
    state_->expiry = expiry;
    state_->alarm->ring_at(expiry, [weak = std::weak_ptr{state_}, setting = ++state_->setting] {
        const auto state = weak.lock();
        if (state && state->setting == setting && std::exchange(state->expiry, std::nullopt))
            state->on_expiry();
    });
}

void Timer::set_within(Clock::duration delay) {
    if (time_.now() + delay < state_->expiry.value_or(Clock::time_point::max())) set(delay);
}

void Timer::cancel() {
    state_->expiry.reset();
}

}  // namespace htcgrid::net
