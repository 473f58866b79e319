#include "tests/simulation/scenario.hpp"

#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/submit.hpp"
#include "tests/simulation/backup.hpp"

namespace htcgrid::simulation {
namespace {

using namespace std::chrono_literals;

constexpr Duration lease = 6s;
constexpr Duration fault_period = 7s;

}  // namespace

Scenario::Scenario(unsigned seed, store::Database& database, bool is_traced, UnsupportedFaults unsupported)
    : world_{seed, database, is_traced},
      unsupported_{unsupported},
      settings_{.lease = lease,
                .offline_limit = has_reliable_nodes_ ? 10 * lease : lease + 2s,
                .max_losses = world_.random_below(3),
                .quarantine = {}},
      cluster_{world_, checker_, dispatchers_,
               has_reliable_nodes_ || has_slow_tasks_ || world_.one_in(2) ? Duration{1h} : 20s} {
    if (!has_reliable_nodes_) checker_.allow_offline_kills();
}

void Scenario::on_hint(const db::Hint& hint) {
    // A dispatcher that is handling a failure sends hints too, and those do not follow a commit.
    if (!std::current_exception() && std::exchange(loses_next_answer_, false)) {
        has_lost_answer_ = true;
        throw Error{ErrorKind::unavailable, "the answer to a commit was lost"};
    }
    for (DispatcherProcess& service : dispatchers_) {
        if (!world_.one_in(10)) service.on_hint(hint);
    }
}

void Scenario::check_expected_failure(const Error& error) {
    world_.trace("a service fails: {}", error.what());
    if (!std::exchange(has_lost_answer_, false) && !is_database_down_)
        throw BrokenPromise{fmt::format("a service failed unprovoked: {}", error.what())};
}

bool Scenario::try_service_work(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const Error& error) {
        check_expected_failure(error);
        return false;
    }
}

void Scenario::run_controller() {
    try_service_work([&] {
        cluster_.pass();
        is_over_ = pending_requests_ == 0 && cluster_.is_empty() &&
                   store::list_jobs(world_.database().connection(), "ann", {.unfinished = true}).empty();
    });
    world_.after(1s + world_.random_up_to(2s), [this] { run_controller(); });
}

JobDescription Scenario::random_job(int serial) {
    const bool is_brief = !has_slow_tasks_ && world_.one_in(2);
    const TaskIndex size = 1 + world_.random_below(is_brief ? 12 : 4);
    const std::string key = fmt::format("key-{}", serial);
    const char* const long_kind = has_slow_tasks_ ? "slow" : "long";
    JobDescription job{.command = {is_brief ? "brief" : long_kind, key},
                       .array = {{1, size}},
                       .key = key,
                       .priority = world_.random_below(2),
                       .retries = world_.random_below(3)};
    if (world_.one_in(5)) job.max_running = 2;
    for (TaskIndex child = world_.one_in(3) ? 2 : size + 1; child <= size; ++child) {
        if (world_.one_in(2)) job.edges.push_back({1 + world_.random_below(child - 1), child});
    }
    return job;
}

void Scenario::submit(const JobDescription& job) {
    JobId id{};
    loses_next_answer_ = loses_next_answer_ || world_.one_in(6);
    if (try_service_work(
            [&] { id = store::submit(world_.database(), "ann", job, {settings_.max_losses}).id; })) {
        checker_.acknowledge(job, id);
        if (!world_.one_in(4)) {
            if (!has_restore_ && world_.one_in(4)) {
                ++pending_requests_;
                world_.after(world_.random_up_to(3s), [this, id] {
                    request_action(id, world_.one_in(2) ? Action::hold : Action::cancel);
                });
            }
            --pending_requests_;
            return;
        }
    }
    world_.after(world_.random_up_to(1s), [this, job] { submit(job); });
}

void Scenario::request_action(JobId job, Action action) {
    world_.trace("a user asks to {} job {}", name_of(action), number(job));
    if (action == Action::cancel) checker_.note_cancel(job);
    const bool is_done = try_service_work([&] { store::act(world_.database(), "ann", {job}, action); });
    if (is_done && action != Action::hold) {
        --pending_requests_;
        return;
    }
    world_.after(world_.random_up_to(1s),
                 [=, this] { request_action(job, is_done ? Action::release : action); });
}

void Scenario::set_database_down(bool is_down) {
    is_database_down_ = is_down;
    world_.database().connection().run_script(is_down ? "set default_transaction_read_only = on"
                                                      : "set default_transaction_read_only = off");
}

void Scenario::check_installation(const std::string& data_stamp) {
    store::check_installation(world_.database().connection(),
                              store::ServiceFacts{settings_.offline_limit + lease / 4 + 3s, data_stamp});
}

void Scenario::back_up_and_restore() {
    if (is_database_down_) {
        world_.after(500ms, [this] { back_up_and_restore(); });
        return;
    }
    world_.trace("a backup is taken");
    check_installation("original");
    take_backup(world_.database().connection());
    checker_.note_backup();
    world_.after(world_.random_up_to(4s), [this] {
        world_.trace("the services are stopped, and the backup is restored");
        for (DispatcherProcess& service : dispatchers_) service.kill();
        set_database_down(false);
        loses_next_answer_ = false;
        restore_backup(world_.database().connection());
        if (!unsupported_.unnoticed_restore) check_installation("restored");
        checker_.note_restore();
        cluster_.note_restore();
        cluster_.restart_controller();
        for (DispatcherProcess& service : dispatchers_) service.start();
        submit(random_job(0));
    });
}

void Scenario::inject_service_fault() {
    const int which = world_.random_below(dispatchers_.size());
    DispatcherProcess& service = dispatchers_[which];
    const Duration time = world_.random_up_to(world_.one_in(3) ? 2 * lease : 1s);
    switch (world_.random_below(4)) {
        case 0:
            world_.trace("the answer to the next commit will be lost");
            loses_next_answer_ = true;
            break;
        case 1:
            world_.trace("the database goes down, and the controller restarts");
            cluster_.restart_controller();
            set_database_down(true);
            world_.after(time, [this] { set_database_down(false); });
            break;
        default:
            world_.trace("dispatcher {} is killed", which);
            service.kill();
            world_.after(time, [&service] { service.start(); });
    }
}

void Scenario::inject_node_fault(Node& node) {
    // Faults 5 and 6 silence a launcher while its tasks run on, which matters most for slow tasks.
    const bool is_long_absence = has_slow_tasks_ && world_.one_in(2);
    const Duration time = world_.random_up_to(2 * lease) + (is_long_absence ? 3 * lease : Duration{});
    const int fault =
        is_long_absence ? 5 + world_.random_below(2) : world_.random_below(has_reliable_nodes_ ? 3 : 14);
    world_.trace("{} suffers fault {}, for {} ms", node.host(), fault, time / 1ms);
    if (fault >= 3) checker_.note_fault(node.host());
    SimulatedChannel* const channel = node.channel();
    if (channel == nullptr) return;
    switch (fault) {
        case 0: return channel->reset();
        case 1:
        case 2: return node.repeat_old_reports();
        case 3: return channel->fall_silent();
        case 4: return channel->stall(time);
        case 5: return node.cut_off_for(time);
        case 6: return node.freeze_for(time);
        case 7: return node.terminate();
        case 8: return node.kill();
        case 9: return node.crash();
        case 10: return node.preempt(unsupported_.late_signals ? 5s : world_.random_up_to(90ms), false);
        case 11: return node.preempt(world_.random_up_to(2500ms), true);
        case 12: cluster_.fail_node(node); return node.cut_off_for(time);
        default:
            checker_.note_fault_everywhere();
            dispatchers_[world_.random_below(dispatchers_.size())].process.freeze_for(time);
    }
}

void Scenario::inject_fault() {
    ++faults_;
    Node* const node = cluster_.random_node();
    node == nullptr || world_.one_in(3) ? inject_service_fault() : inject_node_fault(*node);
}

void Scenario::run() {
    for (int left = 1 + world_.random_below(2); left > 0; --left)
        dispatchers_
            .emplace_back(world_, settings_, [this](const Error& error) { check_expected_failure(error); })
            .start();
    for (int serial = 1 + world_.random_below(3); serial > 0; --serial) {
        ++pending_requests_;
        world_.after(serial == 1 ? 0s : world_.random_up_to(fault_period / 2),
                     [this, job = random_job(serial)] { submit(job); });
    }
    world_.after(500ms, [this] { run_controller(); });
    if (has_restore_) {
        ++pending_requests_;  // This is for the job that follows the restore.
        world_.after(world_.random_up_to(fault_period / 2), [this] { back_up_and_restore(); });
    }
    for (int left = 2 + world_.random_below(8); left > 0; --left)
        world_.after(1s + world_.random_up_to(fault_period - 1s), [this] { inject_fault(); });
    if (!world_.run_until([&] { return is_over_ && !is_database_down_; }, 20min))
        throw BrokenPromise{"the jobs did not end, or their partitions were not released"};
    checker_.check();
}

}  // namespace htcgrid::simulation
