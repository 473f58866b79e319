// Timers that work with both a real event loop and a simulated clock.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace htcgrid::net {

class Alarm;

/// A clock with alarms. The event loop gives the real time, and a simulation gives its own.
class TimeSource {
public:
    using Clock = std::chrono::steady_clock;

    TimeSource() = default;
    TimeSource(const TimeSource&) = delete;
    TimeSource& operator=(const TimeSource&) = delete;
    virtual ~TimeSource() = default;

    [[nodiscard]] virtual Clock::time_point now() const = 0;
    [[nodiscard]] virtual std::unique_ptr<Alarm> make_alarm() = 0;
};

/// The low-level wake-up on which a Timer is built.
class Alarm {
public:
    Alarm() = default;
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    virtual ~Alarm() = default;

    /// The callback of an earlier call may still run, at any time.
    virtual void ring_at(TimeSource::Clock::time_point time, std::function<void()> ring) = 0;
};

/// Calls its function once for each time that it is set.
class Timer {
public:
    using Clock = TimeSource::Clock;

    Timer(TimeSource& time, std::function<void()> on_expiry);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() = default;

    void set(Clock::duration delay);
    /// Sets the timer, unless it is already set to expire sooner.
    void set_within(Clock::duration delay);
    void cancel();

private:
    struct State;

    TimeSource& time_;
    std::shared_ptr<State> state_;
};

}  // namespace htcgrid::net
