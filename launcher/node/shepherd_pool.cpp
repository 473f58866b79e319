#include "launcher/node/shepherd_pool.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "launcher/shepherd/offline_deadline.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process_tree.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

/// A guest gets these times to stop its task when ordered, and to transfer its files.
constexpr auto guest_stop_time = 30s;
constexpr auto guest_file_time = 10min;

/// Without a limit to enforce, a scan only refines the peak of a task with several processes, so it is rare.
Clock::duration scan_interval(const Task& task, Clock::duration cost) {
    return std::max<Clock::duration>(task.memory_limit() > 0 ? 40ms : 1s, 20 * cost);
}

void order_stop(net::Channel& channel, const AttemptKey& attempt, wire::Ending cause) {
    wire::ToShepherd order;
    set_id(*order.mutable_attempt(), attempt);
    order.set_stop(cause);
    channel.send(order.SerializeAsString());
}

}  // namespace

ShepherdPool::ShepherdPool(net::EventLoop& loop, NodeResources resources, Handlers handlers)
    : resources_{std::move(resources)},
      handlers_{std::move(handlers)},
      slots_{resources_.capacity()},
      starter_{loop},
      appenders_{loop, starter_},
      memory_timer_{loop, [this] { scan_memory(); }} {}

void ShepherdPool::set_offline_deadline(Clock::time_point deadline) {
    const Clock::duration left = deadline - Clock::now();
    offline_deadline_ = time_since_boot() + left;
    wire::ToShepherd order;
    order.set_deadline_ns(offline_deadline_->count());
    for (auto& [id, shepherd] : shepherds_) {
        // The deadline moves with every report, and that is too often to wake every shepherd.
        if (!shepherd.running || *offline_deadline_ - shepherd.offline_deadline < left / 20) continue;
        shepherd.offline_deadline = *offline_deadline_;
        shepherd.channel->send(order.SerializeAsString());
    }
}

ShepherdPool::Shepherd& ShepherdPool::acquire_shepherd(const std::string& guest) {
    const auto suits = [&](ShepherdId id) { return shepherds_.at(id).guest == guest; };
    if (const auto found = std::ranges::find_if(idle_ | std::views::reverse, suits); found != idle_.rend()) {
        Shepherd& shepherd = shepherds_.at(*found);
        idle_.erase(std::next(found).base());
        return shepherd;
    }
    if (!idle_.empty() && std::ssize(shepherds_) >= 2 * resources_.slots) {
        shepherds_.extract(idle_.front()).mapped().channel->close();  // The shepherd then exits.
        idle_.erase(idle_.begin());
        reap_children();
    }
    return start_shepherd(guest);
}

ShepherdPool::Shepherd& ShepherdPool::start_shepherd(const std::string& guest) {
    ShepherdProcess process = starter_.start(guest);
    const auto id = static_cast<ShepherdId>(++started_);
    Shepherd& shepherd =
        shepherds_[id] = {.pid = process.pid, .guest = guest, .channel = std::move(process.channel)};
    shepherd.channel->start({.on_message = [this, id](std::string_view bytes) { receive(id, bytes); },
                             .on_close = [this, id](const std::string&) { handle_death(id, "was killed"); }});
    return shepherd;
}

/// The tasks that are excluded need to be watched one by one, or take long anyway. A task in a batch is too
/// brief for a scan of its memory, so its shepherd judges it by its peak.
bool ShepherdPool::can_batch(const Task& task) const {
    const TaskSpec& spec = *task.spec;
    return task.guest.empty() && !spec.container && task.detail.credential().empty() && !spec.exit_rules &&
           spec.builtin != true && (!spec.wrapper || spec.wrapper->bypass_if_unchanged);
}

wire::ToShepherd ShepherdPool::order_to_run(Shepherd& shepherd, const MonitoredTask& running) const {
    const Task& task = running.task;
    wire::ToShepherd order;
    if (offline_deadline_) {
        shepherd.offline_deadline = *offline_deadline_;
        order.set_deadline_ns(offline_deadline_->count());
    }
    wire::RunTask& run = *order.mutable_run();
    set_id(*run.mutable_attempt(), task.key);
    if (std::exchange(shepherd.shared, task.shared) != task.shared) {
        *run.mutable_shared() = task.shared->encoded;
        *run.mutable_setup() = setup_;
        run.mutable_setup()->set_job_credential(task.shared->job_credential);
        run.mutable_setup()->set_is_guest(!task.guest.empty());
    }
    *run.mutable_detail() = task.detail;
    run.set_cores(task.size.cores);
    if (deadline_)
        run.set_time_left_ms(in_milliseconds(std::chrono::floor<Duration>(*deadline_ - Clock::now())));
    for (const int device : running.allotment.devices) run.add_devices(resources_.devices.at(device));
    if (task.spec->pin == true) {
        for (const int slot : running.allotment.slots)
            run.add_cpus(resources_.cpus.at(slot % resources_.cpus.size()));
    }
    for (const Task& next : running.batched_tasks) {
        wire::BatchedTask& batched = *run.add_batched_tasks();
        set_id(*batched.mutable_attempt(), next.key);
        *batched.mutable_detail() = next.detail;
    }
    return order;
}

void ShepherdPool::start(std::deque<Task>& tasks) {
    Shepherd& shepherd = acquire_shepherd(tasks.front().guest);
    MonitoredTask& running =
        shepherd.running.emplace(MonitoredTask{{.task = std::move(tasks.front()), .started = Clock::now()}});
    tasks.pop_front();
    running.batched_tasks = std::move(tasks);
    const Task& task = running.task;
    running.allotment = slots_.take(task.size).value_or(Allotment{});
    shepherd.channel->send(order_to_run(shepherd, running).SerializeAsString());
    if (const Duration limit = task.spec->resources.time.value_or(Duration{});
        limit > 0ms && !task.guest.empty() && !task.spec->wrapper)
        running.overdue_at = running.started + limit + guest_file_time;
    memory_timer_.set_within(scan_interval(task, last_scan_cost_));
}

void ShepherdPool::recall_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    for (auto& [id, shepherd] : shepherds_) {
        // Any order makes a shepherd return its batched tasks, even an empty one.
        if (shepherd.running && std::ranges::any_of(shepherd.running->batched_tasks, is_unwanted, &Task::key))
            shepherd.channel->send("");
    }
}

void ShepherdPool::stop(Shepherd& shepherd, const AttemptKey& attempt, wire::Ending cause) {
    order_stop(*shepherd.channel, attempt, cause);
    if (!shepherd.running || shepherd.guest.empty()) return;
    const auto due =
        Clock::now() + std::chrono::milliseconds{setup_.rules().kill_grace_ms()} + guest_stop_time;
    shepherd.running->overdue_at = std::min(shepherd.running->overdue_at, due);
}

void ShepherdPool::stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) {
    for (auto& [id, shepherd] : shepherds_) {
        if (!shepherd.running) continue;
        std::vector<AttemptKey> attempts{shepherd.running->task.key};
        std::ranges::transform(shepherd.running->batched_tasks, std::back_inserter(attempts), &Task::key);
        for (const AttemptKey& attempt : attempts) {
            if (is_unwanted(attempt)) stop(shepherd, attempt, cause);
        }
    }
}

void ShepherdPool::renew_credential(const AttemptKey& attempt, const std::string& proxy) {
    for (auto& [id, shepherd] : shepherds_) {
        if (!shepherd.running || shepherd.running->task.key != attempt) continue;
        wire::ToShepherd order;
        order.set_credential(proxy);
        shepherd.channel->send(order.SerializeAsString());
    }
}

void ShepherdPool::lend_cores(const std::function<bool(const AttemptKey&)>& is_waiting) {
    for_each([&](Running& running) { slots_.set_lent(running.allotment, is_waiting(running.task.key)); });
}

void ShepherdPool::set_output_paused(bool is_paused) {
    if (std::exchange(is_output_paused_, is_paused) == is_paused) return;
    for (auto& [id, shepherd] : shepherds_) answer_for_room(shepherd);
}

void ShepherdPool::answer_for_room(Shepherd& shepherd) const {
    if (is_output_paused_ || !std::exchange(shepherd.awaits_room, false)) return;
    wire::ToShepherd order;
    order.set_takes_output(true);
    shepherd.channel->send(order.SerializeAsString());
}

void ShepherdPool::for_each(const std::function<void(Running&)>& visit) {
    for (auto& [id, shepherd] : shepherds_) {
        if (shepherd.running) visit(*shepherd.running);
    }
}

void ShepherdPool::receive(ShepherdId id, std::string_view bytes) {
    wire::FromShepherd message;
    Shepherd& shepherd = shepherds_.at(id);
    if (!shepherd.running || !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
    MonitoredTask& running = *shepherd.running;
    // A well-behaved shepherd has read the last piece before it asks for the next.
    if (message.has_piece_request() && shepherd.channel->unsent_bytes() < limits::file_piece_bytes) {
        wire::ToShepherd reply;
        *reply.mutable_piece() = piece_for_guest(setup_, running.task, message.piece_request());
        shepherd.channel->send(reply.SerializeAsString());
    }
    if (message.awaits_room() && shepherd.channel->unsent_bytes() < limits::file_piece_bytes)
        shepherd.awaits_room = true;
    if (message.has_result()) shepherd.awaits_room = false;
    answer_for_room(shepherd);
    if (!shepherd.guest.empty())
        message = running.filter.check(setup_, running.task,
                                       std::chrono::ceil<Duration>(Clock::now() - running.started), message);
    for (wire::Chunk& chunk : *message.mutable_chunks()) handlers_.on_chunk(std::move(chunk));
    if (message.has_started_next() && !running.batched_tasks.empty())
        return advance_batch(running, std::move(*message.mutable_result()),
                             std::move(*message.mutable_pending_outputs()));
    if (message.has_result() || message.returns_batched_tasks()) return_batched_tasks(running);
    if (!message.has_result()) return;
    const MonitoredTask ended = std::move(running);
    shepherd.running.reset();
    idle_.push_back(id);
    finish(ended, std::move(*message.mutable_result()), std::move(*message.mutable_pending_outputs()));
}

void ShepherdPool::return_batched_tasks(MonitoredTask& running) const {
    for (const Task& task : std::exchange(running.batched_tasks, {})) handlers_.on_return(task);
}

void ShepherdPool::advance_batch(MonitoredTask& running, wire::Result result, PendingOutputs outputs) const {
    const Task ended = std::exchange(running.task, std::move(running.batched_tasks.front()));
    running.batched_tasks.pop_front();
    running.started = Clock::now();
    running.is_start_reported = false;
    handlers_.on_result(std::move(result), ended, std::move(outputs));
}

void ShepherdPool::finish(const MonitoredTask& running, wire::Result result, PendingOutputs outputs) {
    slots_.give_back(running.allotment);
    result.set_peak_memory(running.memory.peak(result.peak_memory()));
    handlers_.on_result(std::move(result), running.task, std::move(outputs));
}

/// The launcher is a subreaper too, so it adopts the processes of a dead shepherd's task. They are its only
/// children that are not shepherds.
void ShepherdPool::kill_orphans(const std::string& guest) {
    const auto are_gone = [&] {
        reap_children();
        const ProcessTree tree;
        std::vector<ProcessStatus> orphans;
        for (const ProcessStatus& child : tree.children(::getpid())) {
            if (std::ranges::count(shepherds_ | std::views::values, child.pid, &Shepherd::pid) > 0 ||
                appenders_.has_process(child.pid))
                continue;
            std::ranges::copy(tree.descendants(child.pid), std::back_inserter(orphans));
            orphans.push_back(child);
        }
        Command as_guest{
            .words = {"/bin/sh", "-c", "kill -KILL \"$@\"", "kill"}, .user = guest, .timeout = 2s};
        for (const ProcessStatus& orphan : orphans) {
            ::kill(orphan.pid, SIGKILL);
            as_guest.words.push_back(std::to_string(orphan.pid));
        }
        if (!guest.empty() && !orphans.empty()) static_cast<void>(run_command(as_guest));
        return orphans.empty();
    };
    try {
        poll_until(are_gone, 2s);
    } catch (const Error& error) {
        log::warn("{}", error.what());
    }
}

void ShepherdPool::handle_death(ShepherdId id, const char* cause) {
    const Shepherd dead = std::move(shepherds_.extract(id).mapped());
    log::warn("shepherd {} {}", dead.pid, cause);
    dead.channel->close();
    const std::optional<MonitoredTask>& running = dead.running;
    std::erase(idle_, id);
    kill_orphans(dead.guest);
    if (!running) return;
    wire::Result result;
    set_id(*result.mutable_attempt(), running->task.key);
    result.set_ending(wire::LOST);
    result.set_detail(fmt::format("the process that watched it {}", cause));
    result.set_run_us(std::chrono::ceil<Duration>(Clock::now() - running->started).count());
    for (const Task& batched : running->batched_tasks) {
        wire::Result loss;
        set_id(*loss.mutable_attempt(), batched.key);
        loss.set_ending(wire::LOST);
        loss.set_detail(result.detail());
        loss.set_is_start_unknown(true);
        handlers_.on_result(std::move(loss), batched, {});
    }
    finish(*running, std::move(result), {});
}

void ShepherdPool::scan_memory() {
    if (is_idle()) return;
    const auto began = Clock::now();
    std::optional<ProcessTree> tree;
    std::vector<ShepherdId> overdue;
    for (auto& [id, shepherd] : shepherds_) {
        if (!shepherd.running || !shepherd.running->batched_tasks.empty()) continue;
        if (!tree) tree.emplace();
        if (shepherd.running->memory.measure(shepherd.running->task, tree->descendants(shepherd.pid)))
            order_stop(*shepherd.channel, shepherd.running->task.key, wire::OUT_OF_MEMORY);
        if (began > shepherd.running->overdue_at) overdue.push_back(id);
    }
    last_scan_cost_ = Clock::now() - began;
    for (const ShepherdId id : overdue) handle_death(id, "did not end it in time");
    for_each([&](const Running& running) {
        memory_timer_.set_within(scan_interval(running.task, last_scan_cost_));
    });
}

}  // namespace htcgrid::node
