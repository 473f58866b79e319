#include "tests/simulation/simulated_tasks.hpp"

#include <csignal>

namespace htcgrid::simulation {
namespace {

using namespace std::chrono_literals;

Outcome cut_short(wire::Ending ending) {
    Outcome outcome;
    outcome.result.set_ending(ending);
    return outcome;
}

}  // namespace

SimulatedTasks::SimulatedTasks(World& world, PromiseChecker& checker, Process& launcher, std::string host,
                               const node::NodeResources& resources, Handlers handlers)
    : world_{world},
      checker_{checker},
      launcher_{launcher},
      host_{std::move(host)},
      slots_{resources.capacity()},
      handlers_{std::move(handlers)} {}

void SimulatedTasks::start(std::deque<node::Task>& tasks) {
    const AttemptKey attempt = tasks.front().key;
    const auto [run_time, outcome] = checker_.begin(tasks.front(), host_);
    Running running{.task = std::move(tasks.front()), .started = world_.now()};
    running.allotment = slots_.take(running.task.size).value_or(node::Allotment{});
    tasks_.emplace(attempt, Entry{std::move(running)});
    world_.after(run_time, [this, attempt, natural = outcome] { end(attempt, natural); });
}

void SimulatedTasks::end(const AttemptKey& attempt, Outcome outcome) {
    const auto entry = tasks_.find(attempt);
    if (entry == tasks_.end() || !std::exchange(entry->second.is_alive, false)) return;
    set_id(*outcome.result.mutable_attempt(), attempt);
    outcome.result.set_run_us(
        std::chrono::floor<Duration>(world_.now() - entry->second.running.started).count());
    checker_.end(attempt, outcome);
    if (is_launcher_dead_) return;
    launcher_.at(world_.now(), [this, attempt, outcome] {
        const Running running = std::move(tasks_.extract(attempt).mapped().running);
        slots_.give_back(running.allotment);
        if (!outcome.output.empty()) {
            wire::Chunk chunk;
            set_id(*chunk.mutable_attempt(), attempt);
            chunk.set_output_number(1);
            chunk.set_data(outcome.output);
            handlers_.on_chunk(std::move(chunk));
        }
        handlers_.on_result(outcome.result, running.task, {});
    });
}

void SimulatedTasks::stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) {
    for (const auto& [attempt, entry] : tasks_) {
        if (is_unwanted(attempt)) end(attempt, cut_short(cause));
    }
}

void SimulatedTasks::kill_children() {
    for (const auto& [attempt, entry] : tasks_) {
        Outcome outcome{.output = "half"};
        constexpr std::array statuses{0, 0, 1, 128 + SIGTERM};
        outcome.result.set_exit_code(statuses.at(world_.random_below(statuses.size())));
        end(attempt, outcome);
    }
}

void SimulatedTasks::kill_all() {
    stop_if([](const AttemptKey&) { return true; }, wire::LOST);
}

bool SimulatedTasks::has_processes() const {
    return std::ranges::any_of(tasks_, [](const auto& entry) { return entry.second.is_alive; });
}

void SimulatedTasks::set_offline_deadline(Clock::time_point deadline) {
    offline_deadline_ = deadline;
    world_.at(deadline, [this] {
        if (world_.now() < offline_deadline_ || !has_processes()) return;
        checker_.note_offline_kill(host_);
        kill_all();
    });
}

void SimulatedTasks::for_each(const std::function<void(Running&)>& visit) {
    for (auto& [attempt, entry] : tasks_) visit(entry.running);
}

}  // namespace htcgrid::simulation
