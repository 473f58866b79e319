#include "launcher/node/flock.hpp"

#include <sys/socket.h>

#include <array>
#include <utility>

#include "launcher/shepherd/process_tree.hpp"
#include "launcher/shepherd/shepherd.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/fail.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

/// Without a limit to enforce, looking only sharpens the peak of a task with several processes.
Clock::duration look_interval(const Task& task, Clock::duration cost) {
    return std::max<Clock::duration>(task.memory_limit() > 0 ? 40ms : 1s, 20 * cost);
}

void order_stop(net::Channel& channel, wire::Ending cause) {
    wire::ToShepherd order;
    order.set_stop(cause);
    channel.send(order.SerializeAsString());
}

/// Notes the task's peak, and says whether it is over its limit.
bool measure(Flock::Running& running, std::span<const ProcessStatus> processes) {
    const std::int64_t limit = running.task.memory_limit();
    std::int64_t used = resident_bytes(processes);
    const bool matters = used > running.peak_memory || (limit > 0 && used > limit);
    if (processes.size() > 1 && matters) used = proportional_bytes(processes);
    running.peak_memory = std::max(running.peak_memory, used);
    running.looks_over_limit = limit > 0 && used > limit ? running.looks_over_limit + 1 : 0;
    // Between vfork and exec two processes each show all of one memory, so a second look must agree.
    return running.looks_over_limit > (processes.size() > 1 ? 1 : 0);
}

}  // namespace

Flock::Flock(net::EventLoop& loop, NodeResources resources, Handlers handlers)
    : loop_{loop},
      resources_{std::move(resources)},
      handlers_{std::move(handlers)},
      slots_{resources_.capacity()},
      memory_timer_{loop, [this] { look_at_memory(); }} {}

Flock::Shepherd& Flock::idle_shepherd() {
    if (!idle_.empty()) return shepherds_.at(idle_.back());
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        refuse("the launcher could not make a socket: {}", error_text());
    }
    Fd ours{ends[0]};
    const Fd theirs{ends[1]};
    const pid_t pid = start_process({.program = "/proc/self/exe",
                                     .arguments = {std::string{shepherd_name}},
                                     .environment = service_environment(),
                                     .pass_fds = {theirs.get()}});
    Shepherd& shepherd =
        shepherds_[pid] = {.pid = pid, .channel = net::local_channel(loop_, std::move(ours))};
    shepherd.channel->start({.on_message = [this, pid](std::string_view bytes) { receive(pid, bytes); },
                             .on_close = [this, pid](const std::string&) { bury(pid); }});
    idle_.push_back(pid);
    return shepherd;
}

bool Flock::try_start(const Task& task) {
    auto allotment = slots_.take(task.size);
    if (!allotment) return false;
    Shepherd* shepherd = nullptr;
    try {
        shepherd = &idle_shepherd();
    } catch (const Error&) {
        slots_.give_back(*allotment);
        throw;
    }
    idle_.pop_back();

    wire::ToShepherd order;
    wire::RunTask& run = *order.mutable_run();
    set_id(*run.mutable_attempt(), task.key);
    if (std::exchange(shepherd->command, task.command) != task.command) {
        *run.mutable_command() = *task.command;
        *run.mutable_setup() = setup_;
    }
    *run.mutable_detail() = task.detail;
    run.set_cores(task.size.cores);
    for (const int gpu : allotment->gpus) run.add_gpus(resources_.gpus.at(gpu));
    if (task.command->pin()) {
        for (const int slot : allotment->slots)
            run.add_cpus(resources_.cpus.at(slot % resources_.cpus.size()));
    }
    shepherd->channel->send(order.SerializeAsString());
    shepherd->running = Running{task, std::move(*allotment), Clock::now()};
    memory_timer_.set_within(look_interval(task, last_look_cost_));
    return true;
}

void Flock::stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) {
    for (auto& [pid, shepherd] : shepherds_) {
        if (shepherd.running && is_unwanted(shepherd.running->task.key)) order_stop(*shepherd.channel, cause);
    }
}

void Flock::for_each(const std::function<void(Running&)>& visit) {
    for (auto& [pid, shepherd] : shepherds_) {
        if (shepherd.running) visit(*shepherd.running);
    }
}

void Flock::receive(pid_t pid, std::string_view bytes) {
    wire::FromShepherd message;
    if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
    for (wire::Chunk& chunk : *message.mutable_chunks()) handlers_.on_chunk(std::move(chunk));
    if (!message.has_result()) return;
    if (auto running = std::exchange(shepherds_.at(pid).running, std::nullopt)) {
        idle_.push_back(pid);
        finish(*running, std::move(*message.mutable_result()));
    }
}

void Flock::finish(const Running& running, wire::Result result) {
    slots_.give_back(running.allotment);
    result.set_peak_memory(std::max(result.peak_memory(), running.peak_memory));
    handlers_.on_result(std::move(result), running.task.size.cores);
}

void Flock::bury(pid_t pid) {
    log::warn("shepherd {} died", pid);
    auto running = std::move(shepherds_.extract(pid).mapped().running);
    std::erase(idle_, pid);
    // We are a subreaper too, so its task's processes are now our only children that are not shepherds.
    eventually(
        [&] {
            reap_children();
            const ProcessTree tree;
            bool is_clean = true;
            for (const ProcessStatus& child : tree.children(::getpid())) {
                if (shepherds_.contains(child.pid)) continue;
                is_clean = false;
                tree.signal_descendants(child.pid, SIGKILL);
                ::kill(child.pid, SIGKILL);
            }
            return is_clean;
        },
        2s);
    if (!running) return;
    wire::Result result;
    set_id(*result.mutable_attempt(), running->task.key);
    result.set_ending(wire::LOST);
    result.set_detail("the process that watched it was killed");
    result.set_run_us(std::chrono::ceil<Duration>(Clock::now() - running->started).count());
    finish(*running, std::move(result));
}

void Flock::look_at_memory() {
    if (is_idle()) return;
    const auto began = Clock::now();
    const ProcessTree tree;
    for (auto& [pid, shepherd] : shepherds_) {
        if (shepherd.running && measure(*shepherd.running, tree.descendants(pid))) {
            order_stop(*shepherd.channel, wire::OUT_OF_MEMORY);
        }
    }
    last_look_cost_ = Clock::now() - began;
    for_each([&](const Running& running) {
        memory_timer_.set_within(look_interval(running.task, last_look_cost_));
    });
}

}  // namespace htcgrid::node
