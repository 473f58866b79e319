#include "launcher/node/held_results.hpp"

#include <algorithm>
#include <csignal>

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

/// A shell reports a child's death by a signal as 128 plus its number.
bool looks_signalled(const wire::Result& result) {
    const int signal = result.has_signal() ? result.signal() : result.exit_code() - 128;
    constexpr std::array schedulers_signals{SIGHUP, SIGINT, SIGKILL, SIGUSR1, SIGUSR2, SIGTERM, SIGXCPU};
    return result.ending() == wire::LOST || std::ranges::count(schedulers_signals, signal) > 0;
}

/// Keeps only the fields of a result that the dispatcher needs to detect a bad node.
wire::Result ending_of(const wire::Result& result) {
    wire::Result ending;
    *ending.mutable_attempt() = result.attempt();
    ending.set_ending(result.ending());
    ending.set_exit_code(result.exit_code());
    ending.set_run_us(result.run_us());
    return ending;
}

}  // namespace

bool may_be_interruption(const wire::Result& result) {
    constexpr std::array endings{wire::EXITED, wire::SIGNALLED, wire::COULD_NOT_START, wire::OUTPUT_FAILED,
                                 wire::LOST};
    return std::ranges::count(endings, result.ending()) > 0;
}

HoldingTimes holding_times(const wire::Result& result, const NodeFacts& node) {
    if (!may_be_interruption(result)) return {};
    const Duration run_time = std::clamp<Duration>(Duration{result.run_us()}, 0s, 1h);
    HoldingTimes times;
    if (node.is_in_allocation) {
        // Somebody may be waiting for a lone task, so it relies on the scheduler's warning. The least time
        // is never zero, so that a warning which has already arrived is seen first.
        const Duration least = node.is_warned_of_end && !node.has_other_tasks ? 1us : 100ms;
        times = {.result = std::min<Duration>(least + run_time / 2, 3s),
                 .slot = std::min<Duration>(run_time / 50, 500ms)};
    } else if (run_time >= 20ms) {
        // A shorter task would be held for less than 1 ms, which is not worth a timer.
        times.result = std::min<Duration>(run_time / 20, 500ms);
    }
    // A timer would cost a tiny task more than this time is worth.
    if (times.slot < 1ms) times.slot = {};
    if (looks_signalled(result))
        times.slot = times.result = std::max<Duration>(times.result, node.is_in_allocation ? 1s : 500ms);
    return times;
}

void mark_interrupted(wire::Result& result, wire::Ending ending) {
    result.set_ending(ending);
    result.set_next_step(wire::AS_USUAL);
    result.clear_detail();
    result.clear_detail_code();
    result.clear_detail_path();
    result.clear_files();
}

void HeldResults::add(EndedTask task, const HoldingTimes& times) {
    if (times.slot < times.result) slots_.emplace(task.ended + times.slot, ending_of(task.result));
    Clock::time_point due = task.ended + times.result;
    // Results that wait long anyway are released in batches, which saves wake-ups and commits.
    constexpr Clock::duration step = 20ms;
    if (times.result >= 5 * step) due += step - due.time_since_epoch() % step;
    tasks_.emplace(due, std::move(task));
}

std::vector<AttemptKey> HeldResults::attempts() const {
    std::vector<AttemptKey> keys;
    keys.reserve(tasks_.size());
    for (const auto& [due, task] : tasks_) keys.push_back(key_of(task.result.attempt()));
    return keys;
}

std::optional<Clock::time_point> HeldResults::next_due() const {
    if (tasks_.empty()) return std::nullopt;
    return slots_.empty() ? tasks_.begin()->first : std::min(tasks_.begin()->first, slots_.begin()->first);
}

std::vector<EndedTask> HeldResults::take_due(Clock::time_point now) {
    std::vector<EndedTask> due;
    while (!tasks_.empty() && tasks_.begin()->first <= now)
        due.push_back(std::move(tasks_.extract(tasks_.begin()).mapped()));
    return due;
}

std::vector<EndedTask> HeldResults::take_if(const std::function<bool(const AttemptKey&)>& is_wanted) {
    std::vector<EndedTask> taken;
    for (auto entry = tasks_.begin(); entry != tasks_.end();) {
        const auto place = entry++;
        if (is_wanted(key_of(place->second.result.attempt())))
            taken.push_back(std::move(tasks_.extract(place).mapped()));
    }
    std::erase_if(slots_, [&](const auto& entry) { return is_wanted(key_of(entry.second.attempt())); });
    return taken;
}

std::vector<wire::Result> HeldResults::take_free_slots(Clock::time_point now) {
    std::vector<wire::Result> free;
    while (!slots_.empty() && slots_.begin()->first <= now)
        free.push_back(std::move(slots_.extract(slots_.begin()).mapped()));
    return free;
}

}  // namespace htcgrid::node
