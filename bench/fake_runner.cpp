#include "bench/fake_runner.hpp"

#include <utility>

namespace htcgrid::node {

FakeRunner::FakeRunner(net::TimeSource& time, const NodeResources& resources, Handlers handlers,
                       Script script)
    : time_{time}, slots_{resources.capacity()}, handlers_{std::move(handlers)}, script_{std::move(script)} {}

void FakeRunner::start(std::deque<Task>& tasks) {
    Outcome outcome = script_(tasks.front());
    Running running{.task = std::move(tasks.front()), .started = time_.now()};
    running.allotment = slots_.take(running.task.size).value_or(Allotment{});
    timer_.set_within(outcome.run_time);
    const Clock::time_point end = running.started + outcome.run_time;
    by_end_.emplace(end, Entry{std::move(running), std::move(outcome)});
}

void FakeRunner::stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) {
    const Clock::time_point now = time_.now();
    for (auto entry = by_end_.upper_bound(now); entry != by_end_.end();) {
        const auto place = entry++;
        if (!is_unwanted(place->second.running.task.key)) continue;
        auto stopped = by_end_.extract(place);
        stopped.key() = now;
        stopped.mapped().outcome = {};
        stopped.mapped().outcome.result.set_ending(cause);
        by_end_.insert(std::move(stopped));
        timer_.set_within({});
    }
}

void FakeRunner::for_each(const std::function<void(Running&)>& visit) {
    for (auto& [end, entry] : by_end_) visit(entry.running);
}

void FakeRunner::end_due_tasks() {
    const Clock::time_point now = time_.now();
    for (auto due = std::distance(by_end_.begin(), by_end_.upper_bound(now)); due > 0; --due) {
        auto ended = by_end_.extract(by_end_.begin());
        auto& [running, outcome] = ended.mapped();
        slots_.give_back(running.allotment);
        set_id(*outcome.result.mutable_attempt(), running.task.key);
        outcome.result.set_run_us(std::chrono::floor<Duration>(ended.key() - running.started).count());
        if (!outcome.output.empty()) {
            wire::Chunk chunk;
            *chunk.mutable_attempt() = outcome.result.attempt();
            chunk.set_output_number(1);
            chunk.set_data(std::move(outcome.output));
            handlers_.on_chunk(std::move(chunk));
        }
        handlers_.on_result(std::move(outcome.result), running.task, {});
    }
    if (!by_end_.empty()) timer_.set_within(by_end_.begin()->first - time_.now());
}

}  // namespace htcgrid::node
