#include "tests/simulation/story.hpp"

#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/submit.hpp"
#include "tests/simulation/backup.hpp"

namespace htcgrid::simulation {
namespace {

using namespace std::chrono_literals;

constexpr Duration lease = 6s;
constexpr Duration stormy_time = 7s;

}  // namespace

Story::Story(unsigned seed, store::Database& database, bool is_traced, Flaws flaws)
    : world_{seed, database, is_traced},
      flaws_{flaws},
      settings_{.lease = lease,
                .offline_limit = spares_nodes_ ? 10 * lease : lease + 2s,
                .max_losses = world_.below(3),
                .quarantine = {}},
      cluster_{world_, truth_, heads_,
               spares_nodes_ || has_slow_tasks_ || world_.one_in(2) ? Duration{1h} : 20s} {
    if (!spares_nodes_) truth_.allow_offline_kills();
}

void Story::hear(const db::Hint& hint) {
    // A dispatcher that is dealing with a failure gives hints too, and those follow no commit.
    if (!std::current_exception() && std::exchange(loses_next_answer_, false)) {
        has_lost_answer_ = true;
        throw Error{ErrorKind::unavailable, "the answer to a commit was lost"};
    }
    for (Head& head : heads_) {
        if (!world_.one_in(10)) head.hear(hint);
    }
}

void Story::judge(const Error& error) {
    world_.trace("a service fails: {}", error.what());
    if (!std::exchange(has_lost_answer_, false) && !is_database_down_)
        throw BrokenPromise{fmt::format("a service failed unprovoked: {}", error.what())};
}

bool Story::attempt(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const Error& error) {
        judge(error);
        return false;
    }
}

void Story::control() {
    attempt([&] {
        cluster_.pass();
        is_over_ = unanswered_ == 0 && cluster_.is_empty() &&
                   store::list_jobs(world_.database().connection(), "ann", {.unfinished = true}).empty();
    });
    world_.after(1s + world_.up_to(2s), [this] { control(); });
}

JobDescription Story::invent_job(int serial) {
    const bool is_brief = !has_slow_tasks_ && world_.one_in(2);
    const TaskIndex size = 1 + world_.below(is_brief ? 12 : 4);
    const std::string key = fmt::format("key-{}", serial);
    const char* const long_kind = has_slow_tasks_ ? "slow" : "long";
    JobDescription job{.command = {is_brief ? "brief" : long_kind, key},
                       .array = {{1, size}},
                       .key = key,
                       .priority = world_.below(2),
                       .retries = world_.below(3)};
    if (world_.one_in(5)) job.max_running = 2;
    for (TaskIndex child = world_.one_in(3) ? 2 : size + 1; child <= size; ++child) {
        if (world_.one_in(2)) job.edges.push_back({1 + world_.below(child - 1), child});
    }
    return job;
}

void Story::submit(const JobDescription& job) {
    JobId id{};
    loses_next_answer_ = loses_next_answer_ || world_.one_in(6);
    if (attempt([&] { id = store::submit(world_.database(), "ann", job, {settings_.max_losses}).id; })) {
        truth_.acknowledge(job, id);
        if (!world_.one_in(4)) {
            if (!has_restore_ && world_.one_in(4)) {
                ++unanswered_;
                world_.after(world_.up_to(3s),
                             [this, id] { meddle(id, world_.one_in(2) ? Action::hold : Action::cancel); });
            }
            --unanswered_;
            return;
        }
    }
    world_.after(world_.up_to(1s), [this, job] { submit(job); });
}

void Story::meddle(JobId job, Action action) {
    world_.trace("a user asks to {} job {}", name_of(action), number(job));
    if (action == Action::cancel) truth_.note_cancel(job);
    const bool is_done = attempt([&] { store::act(world_.database(), "ann", {job}, action); });
    if (is_done && action != Action::hold) {
        --unanswered_;
        return;
    }
    world_.after(world_.up_to(1s), [=, this] { meddle(job, is_done ? Action::release : action); });
}

void Story::set_database_down(bool is_down) {
    is_database_down_ = is_down;
    world_.database().connection().run_script(is_down ? "set default_transaction_read_only = on"
                                                      : "set default_transaction_read_only = off");
}

void Story::check_installation(const std::string& data_stamp) {
    store::check_installation(world_.database().connection(),
                              store::ServiceFacts{settings_.offline_limit + lease / 4 + 3s, data_stamp});
}

void Story::back_up_and_restore() {
    if (is_database_down_) {
        world_.after(500ms, [this] { back_up_and_restore(); });
        return;
    }
    world_.trace("a backup is taken");
    check_installation("original");
    take_backup(world_.database().connection());
    truth_.note_backup();
    world_.after(world_.up_to(4s), [this] {
        world_.trace("the services are stopped, and the backup is restored");
        for (Head& head : heads_) head.kill();
        set_database_down(false);
        loses_next_answer_ = false;
        restore_backup(world_.database().connection());
        if (!flaws_.unnoticed_restore) check_installation("restored");
        truth_.note_restore();
        cluster_.note_restore();
        cluster_.restart_controller();
        for (Head& head : heads_) head.start();
        submit(invent_job(0));
    });
}

void Story::strike_service() {
    const int which = world_.below(heads_.size());
    Head& head = heads_[which];
    const Duration time = world_.up_to(world_.one_in(3) ? 2 * lease : 1s);
    switch (world_.below(4)) {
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
            head.kill();
            world_.after(time, [&head] { head.start(); });
    }
}

void Story::strike_node(Node& node) {
    // The faults 5 and 6 part a launcher from tasks that run on, which matters most when those are slow.
    const bool is_long_absence = has_slow_tasks_ && world_.one_in(2);
    const Duration time = world_.up_to(2 * lease) + (is_long_absence ? 3 * lease : Duration{});
    const int fault = is_long_absence ? 5 + world_.below(2) : world_.below(spares_nodes_ ? 3 : 14);
    world_.trace("{} suffers fault {}, for {} ms", node.host(), fault, time / 1ms);
    if (fault >= 3) truth_.note_mishap(node.host());
    Link* const link = node.link();
    if (link == nullptr) return;
    switch (fault) {
        case 0: return link->reset();
        case 1:
        case 2: return node.repeat_old_news();
        case 3: return link->fall_silent();
        case 4: return link->stall(time);
        case 5: return node.cut_off_for(time);
        case 6: return node.freeze_for(time);
        case 7: return node.terminate();
        case 8: return node.kill();
        case 9: return node.crash();
        case 10: return node.preempt(flaws_.late_signals ? 5s : world_.up_to(90ms), false);
        case 11: return node.preempt(world_.up_to(2500ms), true);
        case 12: cluster_.fail_node(node); return node.cut_off_for(time);
        default:
            truth_.note_mishap_everywhere();
            heads_[world_.below(heads_.size())].process.freeze_for(time);
    }
}

void Story::strike() {
    ++faults_;
    Node* const node = cluster_.some_node();
    node == nullptr || world_.one_in(3) ? strike_service() : strike_node(*node);
}

void Story::play() {
    for (int left = 1 + world_.below(2); left > 0; --left)
        heads_.emplace_back(world_, settings_, [this](const Error& error) { judge(error); }).start();
    for (int serial = 1 + world_.below(3); serial > 0; --serial) {
        ++unanswered_;
        world_.after(serial == 1 ? 0s : world_.up_to(stormy_time / 2),
                     [this, job = invent_job(serial)] { submit(job); });
    }
    world_.after(500ms, [this] { control(); });
    if (has_restore_) {
        ++unanswered_;  // This is for the job that follows the restore.
        world_.after(world_.up_to(stormy_time / 2), [this] { back_up_and_restore(); });
    }
    for (int left = 2 + world_.below(8); left > 0; --left)
        world_.after(1s + world_.up_to(stormy_time - 1s), [this] { strike(); });
    if (!world_.run_until([&] { return is_over_ && !is_database_down_; }, 20min))
        throw BrokenPromise{"the jobs did not end, or their partitions were not released"};
    truth_.check();
}

}  // namespace htcgrid::simulation
