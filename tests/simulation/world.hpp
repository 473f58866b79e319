// A clock that jumps from one event to the next, and the dice that decide everything.
#pragma once

#include <functional>
#include <map>
#include <random>

#include <fmt/core.h>

#include "libhtcgrid/store/database.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::simulation {

class World {
public:
    /// `database` is to go by this world's clock.
    World(unsigned seed, store::Database& database, bool is_traced)
        : dice_{seed}, database_{database}, is_traced_{is_traced} {}

    [[nodiscard]] Clock::time_point now() const { return now_; }
    void at(Clock::time_point time, std::function<void()> event) {
        events_.emplace(std::max(time, now_), std::move(event));
    }
    void after(Clock::duration delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

    /// Says whether the condition came to hold in time.
    bool run_until(const std::function<bool()>& condition, Clock::duration patience) {
        const Clock::time_point end = now_ + patience;
        while (!condition()) {
            if (events_.empty() || events_.begin()->first > end) {
                now_ = end;
                return false;
            }
            const auto next = events_.extract(events_.begin());
            now_ = next.key();
            next.mapped()();
        }
        return true;
    }

    [[nodiscard]] int below(std::size_t bound) { return static_cast<int>(dice_() % bound); }
    [[nodiscard]] bool one_in(int times) { return below(times) == 0; }
    [[nodiscard]] Duration up_to(Duration most) { return Duration{below(most.count() + 1)}; }

    /// With its clock set to ours.
    [[nodiscard]] store::Database& database() {
        constexpr sql::Query set_clock{"set_clock", "select set_config('simulated.now', $1, false)"};
        if (std::exchange(told_, now_) != now_)
            database_.connection().run(set_clock, std::chrono::floor<Duration>(now_.time_since_epoch()));
        return database_;
    }

    template <class... Args>
    void trace(fmt::format_string<Args...> words, Args&&... args) const {
        if (!is_traced_) return;
        fmt::print("{:9.3f} {}\n", std::chrono::duration<double>{now_ - dawn}.count(),
                   fmt::format(words, std::forward<Args>(args)...));
    }

private:
    static constexpr Clock::time_point dawn{std::chrono::days{1000}};

    std::mt19937_64 dice_;
    store::Database& database_;
    bool is_traced_;
    Clock::time_point now_ = dawn;
    Clock::time_point told_;
    std::multimap<Clock::time_point, std::function<void()>> events_;
};

/// A program that can be frozen and killed. What is meant for it waits while it is frozen, and dies with it.
class Process {
public:
    explicit Process(World& world) : world_{world} {}

    void at(Clock::time_point time, std::function<void()> event) {
        world_.at(time, [this, life = life_, event = std::move(event)] {
            if (life != life_) return;
            is_frozen_ ? deferred_.push_back(event) : event();
        });
    }

    void freeze_for(Duration time) {
        if (std::exchange(is_frozen_, true)) return;
        world_.after(time, [this, life = life_] {
            is_frozen_ = is_frozen_ && life != life_;
            while (life == life_ && !deferred_.empty()) {
                const auto event = std::move(deferred_.front());
                deferred_.erase(deferred_.begin());
                event();
            }
        });
    }

    void kill() {
        ++life_;
        is_frozen_ = false;
        deferred_.clear();
    }

private:
    World& world_;
    int life_ = 0;
    bool is_frozen_ = false;
    std::vector<std::function<void()>> deferred_;
};

}  // namespace htcgrid::simulation
