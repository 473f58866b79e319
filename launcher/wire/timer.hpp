// Timers that work with both a real event loop and a simulated clock.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace htcgrid::net {

class Alarm;

class Timekeeper {
public:
    using Clock = std::chrono::steady_clock;

    Timekeeper() = default;
    Timekeeper(const Timekeeper&) = delete;
    Timekeeper& operator=(const Timekeeper&) = delete;
    virtual ~Timekeeper() = default;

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
    virtual void ring_at(Timekeeper::Clock::time_point time, std::function<void()> ring) = 0;
};

/// Calls its function once for each time that it is set.
class Timer {
public:
    using Clock = Timekeeper::Clock;

    Timer(Timekeeper& time, std::function<void()> on_expiry);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() = default;

    void set(Clock::duration delay);
    /// Sets the timer, unless it is already set to expire sooner.
    void set_within(Clock::duration delay);
    void cancel();

private:
    struct State;

    Timekeeper& time_;
    std::shared_ptr<State> state_;
};

}  // namespace htcgrid::net
