#include "controller/batch_site.hpp"

#include <algorithm>

#include "controller/tracker.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;
using store::Fault;

constexpr Duration first_pause = 500ms;
constexpr Duration shortest_step = 50ms;
constexpr Duration longest_step = 2s;
/// For a job whose launchers have left to end by itself, and be recorded as having completed.
constexpr Duration ending_time = 3s;
constexpr Duration vanished_job_watch = 1h;

}  // namespace

BatchSite::BatchSite(SiteDefinition site, BatchContext context, db::HintBus& hints)
    : site_{std::move(site)},
      context_{std::move(context)},
      database_{context_.conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      doorbell_{hints, [](const db::Hint& hint) { return hint.partitions; }},
      thread_{[this] { run(); }} {}

BatchSite::~BatchSite() {
    stop_.request_stop();
}

void BatchSite::run() {
    while (!stop_.stop_requested()) {
        auto next = Clock::now() + longest_step;
        try {
            step();
            if (check_) next = std::min(next, check_->next);
            for (const auto& [account, schedule] : polls_) next = std::min(next, schedule.next);
        } catch (const std::exception& error) {
            complain_(fmt::format("site {} must wait: {}", site_.name, error.what()));
        }
        reap_children();
        std::this_thread::sleep_for(shortest_step);
        doorbell_.wait(stop_.get_token(), next - Clock::now());
    }
}

std::vector<PartitionInfo> BatchSite::read_partitions() {
    std::vector<PartitionInfo> partitions = store::live_partitions(connection_);
    std::erase_if(partitions, [&](const PartitionInfo& partition) { return partition.site != site_.name; });
    return partitions;
}

void BatchSite::step() {
    if (wants_check_.exchange(false) && !check_) check_.emplace();
    if (check_ && Clock::now() >= check_->next) check();
    std::set<std::string> accounts;
    std::set<Group> failing;
    std::vector<PartitionInfo> partitions = read_partitions();
    if (site_.is_tunnelled()) keep_tunnel(!partitions.empty());
    for (PartitionInfo& partition : partitions) {
        if (partition.since_submission) {
            cancel_if_due(partition);
        } else if (partition.state == PartitionState::draining || failing.contains(partition.group)) {
            store::drop_unsent_partition(connection_, partition.id, "it was never submitted");
            database_.announce({.partitions = true});
            continue;
        } else if (submit(partition); partition.handle.empty()) {
            failing.insert(partition.group);
        }
        accounts.insert(clerk_.account_of(partition));
    }
    for (const PartitionInfo& partition :
         store::written_off_partitions(connection_, site_.name, site_.patience))
        accounts.insert(clerk_.account_of(partition));
    std::erase_if(watched_accounts_, [](const auto& entry) { return entry.second < Clock::now(); });
    for (const auto& [account, until] : watched_accounts_) accounts.insert(account);
    std::erase_if(polls_, [&](const auto& entry) { return !accounts.contains(entry.first); });
    std::erase_if(memories_, [&](const auto& entry) {
        return std::ranges::count(partitions, entry.first, &PartitionInfo::id) == 0;
    });
    for (const std::string& account : accounts) {
        if (Clock::now() >= polls_[account].next) poll(account);
    }
}

void BatchSite::put_off(Schedule& schedule) const {
    schedule.pause = std::min(std::max(2 * schedule.pause, first_pause), site_.poll);
    schedule.next = Clock::now() + schedule.pause;
}

void BatchSite::expect_news(const std::string& account) {
    put_off(polls_[account] = {});
}

void BatchSite::set_problem(const std::optional<std::string>& problem) {
    if (stop_.stop_requested()) return;
    if (problem) complain_(fmt::format("site {}: {}", site_.name, *problem));
    store::note_site_problem(connection_, site_, problem);
}

void BatchSite::check() {
    const auto sites = store::read_sites(connection_, store::Removed::include);
    const SiteInfo& known = *std::ranges::find(sites, site_.name, &SiteInfo::name);
    std::optional<SiteInfo> shaped;
    try {
        static_cast<void>(clerk_.launcher());
        static_cast<void>(way_for_launchers());
        // What it has told before is better than a guess.
        if (const auto shape = clerk_.describe(); shape || !known.is_checked) {
            shaped = shape_site(site_, shape.value_or(QueueShape{}));
            shaped->architecture = clerk_.architecture();
        } else if (!known.is_guessed && known.node.memory > 0) {
            clerk_.note_node_memory(known.node.memory);
        }
    } catch (const Error& error) {
        if (check_) put_off(*check_);
        return set_problem(error.what());
    }
    shaped ? store::note_site_shape(database_, *shaped) : set_problem(std::nullopt);
    check_.reset();
}

std::vector<Address> BatchSite::way_for_launchers() {
    return clerk_.way_to(context_.dispatchers(site_),
                         site_.is_tunnelled() ? read_partitions() : std::vector<PartitionInfo>{});
}

/// With no partition, nothing of ours is left running on the front end.
void BatchSite::keep_tunnel(bool is_needed) {
    if (!is_needed) return clerk_.close_tunnel();
    if (Clock::now() < next_tunnel_.next) return;
    try {
        static_cast<void>(way_for_launchers());
        next_tunnel_ = {};
    } catch (const Error& error) {
        put_off(next_tunnel_);
        set_problem(error.what());
        if (!check_) put_off(check_.emplace());
    }
}

void BatchSite::submit(PartitionInfo& partition) {
    Ticket ticket{.partition = partition.id, .secret = random_token(), .certificate = context_.certificate};
    try {
        ticket.dispatchers = in_own_order(way_for_launchers(), partition.id);
        partition.directory = clerk_.directory_for(partition);
    } catch (const Error& error) {
        if (stop_.stop_requested()) throw;
        return store::end_partition(database_, partition.id, error.what(), Fault::yes);
    }
    if (!store::begin_submission(connection_, partition.id, ticket.secret, partition.directory)) return;
    const Submission submission = clerk_.submit(partition, ticket);
    expect_news(clerk_.account_of(partition));
    if (submission.handle) {
        partition.handle = *submission.handle;
        store::note_partition_handle(connection_, partition.id, partition.handle);
        return log::info("partition {} is batch job {} at site {}", number(partition.id), partition.handle,
                         site_.name);
    }
    log::warn("site {} could not submit partition {}: {}", site_.name, number(partition.id),
              submission.failure);
    if (submission.is_in_doubt) return store::note_doubt(connection_, partition.id, submission.failure);
    store::end_partition(database_, partition.id, submission.failure, Fault::yes);
    clerk_.clean_up(partition);
}

void BatchSite::cancel_if_due(const PartitionInfo& partition) {
    Memory& memory = memories_[partition.id];
    const std::string& account = clerk_.account_of(partition);
    if (std::exchange(memory.launchers, partition.launchers) > 0 && partition.launchers == 0)
        expect_news(account);
    if (partition.state != PartitionState::draining || partition.handle.empty()) return;
    if (partition.tasks > 0 && !is_hurried_) return;
    const bool is_ending = partition.joined > 0 && partition.launchers == 0;
    // Grid Engine can take minutes to end a parallel job, and its user should not wait that long for the
    // cause.
    if (!memory.cancel_at && partition.has_failed && partition.joined > 0)
        store::amend_partition_note(connection_, partition.id,
                                    epitaph(partition, nullptr, clerk_.last_words(partition)));
    if (!memory.cancel_at) memory.cancel_at = Clock::now() + (is_ending ? ending_time : 0s);
    if (Clock::now() < memory.cancel_at) return;
    memory.cancel_at = Clock::now() + std::max(site_.poll, ending_time);
    memory.is_cancel_due = true;
    polls_[account].next = Clock::now();
}

void BatchSite::cancel(const PartitionInfo& partition, const BatchJob& job) {
    Memory& memory = memories_[partition.id];
    memory.is_cancel_due = false;
    memory.was_cancelled = true;
    clerk_.cancel(clerk_.account_of(partition), job.handle);
    expect_news(clerk_.account_of(partition));
}

void BatchSite::poll(const std::string& account) {
    std::vector<BatchJob> jobs;
    try {
        jobs = clerk_.list(account);
    } catch (const Error& error) {
        put_off(polls_[account]);
        return go_without_news(account, error);
    }
    put_off(polls_[account]);
    for (const PartitionInfo& partition : read_partitions()) {
        if (partition.since_submission && clerk_.account_of(partition) == account)
            follow(partition, find_job(jobs, partition));
    }
    cancel_strays(account, jobs);
}

/// The trouble may be with that account alone. The check, under our own, tells whether it is the site's.
void BatchSite::go_without_news(const std::string& account, const Error& error) {
    if (stop_.stop_requested()) return;
    complain_(fmt::format("site {} gives no news for {}: {}", site_.name, account, error.what()));
    if (!check_) check_.emplace();
    for (const PartitionInfo& partition : read_partitions()) {
        if (!partition.since_submission || clerk_.account_of(partition) != account) continue;
        if (is_overdue(partition) || (error.kind() == ErrorKind::forbidden && partition.launchers == 0)) {
            store::end_partition(database_, partition.id,
                                 fmt::format("it was given up with no news: {}", error.what()));
        } else if (partition.joined == 0) {
            store::note_partition_standing(connection_, partition.id,
                                           fmt::format("nothing; {}", error.what()), false);
        }
    }
}

void BatchSite::follow(const PartitionInfo& partition, const BatchJob* job) {
    int& absences = memories_[partition.id].absences;
    absences = job == nullptr ? absences + 1 : 0;
    if (job == nullptr) {
        if (!may_be_gone(partition, absences)) return;
        std::string last_words = clerk_.last_words(partition);
        if (is_gone(partition, last_words, site_.patience)) end(partition, nullptr, std::move(last_words));
        return;
    }
    if (partition.handle.empty()) {
        log::info("partition {} has turned up as batch job {}", number(partition.id), job->handle);
        store::note_partition_handle(connection_, partition.id, job->handle);
    } else if (job->state == BatchState::over) {
        end(partition, job, clerk_.last_words(partition));
    } else if (memories_[partition.id].is_cancel_due) {
        cancel(partition, *job);
    } else if (job->state == BatchState::stuck && partition.state < PartitionState::running) {
        store::drain_partition(connection_, partition.id,
                               fmt::format("the scheduler would never start batch job {}: {}", job->handle,
                                           clerk_.explain(clerk_.account_of(partition), *job)),
                               Fault::yes);
        database_.announce({.partitions = true});
    } else if (partition.joined == 0) {
        const bool has_started = job->state == BatchState::running;
        store::note_partition_standing(connection_, partition.id, has_started ? "" : job->reason,
                                       has_started);
    }
}

void BatchSite::end(const PartitionInfo& partition, const BatchJob* job, std::string last_words) {
    const bool is_fault = partition.state != PartitionState::draining && partition.is_unproved();
    if (!is_fault && !partition.has_failed) last_words.clear();
    const std::string note = epitaph(partition, job, last_words);
    // If the listings were wrong about it, a later one shows it as a stray.
    if (job == nullptr && !partition.handle.empty() && !partition.run_time &&
        !memories_[partition.id].was_cancelled)
        watched_accounts_[clerk_.account_of(partition)] = Clock::now() + vanished_job_watch;
    store::end_partition(
        database_, partition.id, note, is_fault ? Fault::yes : Fault::no,
        has_confirmed_death(partition, job) ? store::Processes::dead : store::Processes::unknown);
    clerk_.clean_up(partition);
    log::info("partition {} has ended: {}", number(partition.id), note);
}

/// A job that turns up after its partition has been written off would only be refused by the dispatcher.
void BatchSite::cancel_strays(const std::string& account, std::span<const BatchJob> jobs) {
    std::vector<std::string> names;
    for (const BatchJob& job : jobs) {
        if (job.state != BatchState::over && job.name.starts_with("htc"))
            names.push_back(printable(job.name));
    }
    const std::set<std::string> strays = store::ended_tags(connection_, names);
    for (const BatchJob& job : jobs) {
        if (job.state != BatchState::over && strays.contains(job.name)) clerk_.cancel(account, job.handle);
    }
}

}  // namespace htcgrid::controller
