// A clock that jumps from one event to the next, and the seeded random numbers that decide everything.
#pragma once

#include <functional>
#include <map>
#include <random>

#include <fmt/core.h>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::simulation {

class World {
public:
    /// `database` will use this world's clock.
    World(unsigned seed, store::Database& database, bool is_traced)
        : random_{seed}, database_{database}, is_traced_{is_traced} {}

    [[nodiscard]] Clock::time_point now() const { return now_; }
    void at(Clock::time_point time, std::function<void()> event) {
        events_.emplace(std::max(time, now_), std::move(event));
    }
    void after(Clock::duration delay, std::function<void()> event) { at(now_ + delay, std::move(event)); }

    /// Runs events until the condition holds. Returns false if the timeout comes first.
    bool run_until(const std::function<bool()>& condition, Clock::duration timeout) {
        const Clock::time_point end = now_ + timeout;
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

    [[nodiscard]] int random_below(std::size_t bound) { return static_cast<int>(random_() % bound); }
    [[nodiscard]] bool one_in(int times) { return random_below(times) == 0; }
    [[nodiscard]] Duration random_up_to(Duration most) { return Duration{random_below(most.count() + 1)}; }

    /// Returns the database, after setting its clock to ours.
    [[nodiscard]] store::Database& database() {
        constexpr sql::Query set_clock{"set_clock", "select set_config('simulated.now', $1, false)"};
        if (std::exchange(database_time_, now_) != now_)
            database_.connection().run(set_clock, std::chrono::floor<Duration>(now_.time_since_epoch()));
        return database_;
    }

    template <class... Args>
    void trace(fmt::format_string<Args...> words, Args&&... args) const {
        if (!is_traced_) return;
        fmt::print("{:9.3f} {}\n", std::chrono::duration<double>{now_ - start_time}.count(),
                   fmt::format(words, std::forward<Args>(args)...));
    }

private:
    static constexpr Clock::time_point start_time{std::chrono::days{1000}};

    std::mt19937_64 random_;
    store::Database& database_;
    bool is_traced_;
    Clock::time_point now_ = start_time;
    Clock::time_point database_time_;
    std::multimap<Clock::time_point, std::function<void()>> events_;
};

/// A program that can be frozen and killed. Its events wait while it is frozen, and a kill drops them.
class Process {
public:
    explicit Process(World& world) : world_{world} {}

    void at(Clock::time_point time, std::function<void()> event) {
        world_.at(time, [this, generation = generation_, event = std::move(event)] {
            if (generation != generation_) return;
            is_frozen_ ? deferred_.push_back(event) : event();
        });
    }

    void freeze_for(Duration time) {
        if (std::exchange(is_frozen_, true)) return;
        world_.after(time, [this, generation = generation_] {
            is_frozen_ = is_frozen_ && generation != generation_;
            while (generation == generation_ && !deferred_.empty()) {
                const auto event = std::move(deferred_.front());
                deferred_.erase(deferred_.begin());
                event();
            }
        });
    }

    void kill() {
        ++generation_;
        is_frozen_ = false;
        deferred_.clear();
    }

private:
    World& world_;
    int generation_ = 0;
    bool is_frozen_ = false;
    std::vector<std::function<void()>> deferred_;
};

}  // namespace htcgrid::simulation
