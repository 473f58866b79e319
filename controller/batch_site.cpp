#include "controller/batch_site.hpp"

#include <algorithm>

#include "controller/site_inquiry.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/counters.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;
using store::Fault;

constexpr Duration first_pause = 500ms;
constexpr Duration shortest_step = 50ms;
constexpr Duration longest_step = 2s;
/// A batch job whose launchers have left gets this long to end by itself, and so be recorded as completed.
constexpr Duration self_exit_grace = 3s;
constexpr Duration vanished_job_watch = 1h;

}  // namespace

BatchSite::BatchSite(SiteDefinition site, BatchContext context, db::HintBus& hints)
    : site_{std::move(site)},
      context_{std::move(context)},
      database_{context_.conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      hint_waiter_{hints, [](const db::Hint& hint) { return hint.partitions; }},
      thread_{[this] { run(); }} {}

BatchSite::~BatchSite() {
    stop_.request_stop();
}

/// The site's own thread reads the orders. A site that was defined again with the same settings is checked
/// again.
void BatchSite::reconcile(store::Database& /*database*/, const SiteInfo& site,
                          const SiteSnapshot& /*snapshot*/, std::span<const CapacityNeed> /*needs*/) {
    if (!site.is_checked) wants_check_ = true;
}

void BatchSite::run() {
    while (!stop_.stop_requested()) {
        auto next = Clock::now() + longest_step;
        try {
            step();
            if (check_) next = std::min(next, check_->next);
            for (const auto& [account, schedule] : polls_) next = std::min(next, schedule.next);
        } catch (const std::exception& error) {
            warn_(fmt::format("site {} cannot be served for now: {}", site_.name, error.what()));
        }
        reap_children();
        std::this_thread::sleep_for(shortest_step);
        hint_waiter_.wait(stop_.get_token(), next - Clock::now());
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
    std::set<PartitionGroup> failing;
    std::vector<PartitionInfo> partitions = read_partitions();
    if (site_.is_tunnelled()) maintain_tunnel(!partitions.empty());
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
        accounts.insert(scheduler_.account_of(partition));
    }
    for (const PartitionInfo& partition :
         store::written_off_partitions(connection_, site_.name, site_.patience))
        accounts.insert(scheduler_.account_of(partition));
    std::erase_if(watched_accounts_, [](const auto& entry) { return entry.second < Clock::now(); });
    for (const auto& [account, until] : watched_accounts_) accounts.insert(account);
    std::erase_if(polls_, [&](const auto& entry) { return !accounts.contains(entry.first); });
    std::erase_if(tracking_, [&](const auto& entry) {
        return std::ranges::count(partitions, entry.first, &PartitionInfo::id) == 0;
    });
    for (const std::string& account : accounts) {
        if (Clock::now() >= polls_[account].next) poll(account);
    }
    poll_drained_nodes(
        std::ranges::any_of(partitions, [](const PartitionInfo& one) { return one.launchers > 0; }));
}

/// A scheduler lets a job on a drained node run on, and a partition would start tasks there for hours.
void BatchSite::poll_drained_nodes(bool has_launchers) {
    if (has_launchers && Clock::now() < next_drain_poll_) return;
    next_drain_poll_ = Clock::now() + site_.poll;
    std::map<std::string, std::string> reasons;
    try {
        if (has_launchers) reasons = scheduler_.drained_nodes();
    } catch (const Error&) {
        // Some sites keep their nodes' states from users. The listing of jobs shows any other failure.
        return;
    }
    if (reasons != drained_nodes_) store::note_scheduler_drains(database_, site_.name, reasons);
    drained_nodes_ = std::move(reasons);
}

void BatchSite::back_off(Schedule& schedule) const {
    schedule.pause = std::min(std::max(2 * schedule.pause, first_pause), site_.poll);
    schedule.next = Clock::now() + schedule.pause;
}

void BatchSite::poll_soon(const std::string& account) {
    back_off(polls_[account] = {});
}

void BatchSite::set_problem(const std::optional<std::string>& problem) {
    if (stop_.stop_requested()) return;
    if (problem) warn_(fmt::format("site {}: {}", site_.name, *problem));
    if (problem) store::count_scheduler_error(connection_, site_.name);
    store::note_site_problem(connection_, site_, problem);
}

void BatchSite::check() {
    const auto sites = store::read_sites(connection_, store::Removed::include);
    const SiteInfo& known = *std::ranges::find(sites, site_.name, &SiteInfo::name);
    // Orders may be waiting, which must have their size even if the scheduler does not answer now.
    if (known.is_checked && known.definition == site_) scheduler_.use_site(known);
    SiteInfo resolved;
    api::SiteExample example;
    try {
        static_cast<void>(scheduler_.launcher());
        static_cast<void>(dispatcher_addresses());
        resolved = ask_about_site(known);
        scheduler_.use_site(resolved);
        example = scheduler_.example();
    } catch (const Error& error) {
        if (check_) back_off(*check_);
        return set_problem(error.what());
    }
    store::note_site_capacity(database_, resolved, example);
    check_.reset();
}

SiteInfo BatchSite::ask_about_site(const SiteInfo& known) {
    const auto shape = scheduler_.describe();
    // A description that the scheduler gave earlier is better than a guess.
    if (!shape && known.is_checked) return known;
    SiteInfo site = resolve_site(site_, shape.value_or(QueueDescription{}));
    site.architecture = scheduler_.architecture();
    if (known.is_checked) {
        // A site that works is not refused later, when a refusal may only be a bad moment of its scheduler.
        site.rules.least_nodes = std::max(site.rules.least_nodes, known.rules.least_nodes);
        site.rules.least_time = known.rules.least_time;
        site.rules.needs_project = known.rules.needs_project;
    } else if (scheduler_.can_check_jobs() && (site_.is_shared || context_.submits_as_itself)) {
        site.rules = learn_rules(site, std::bind_front(&SchedulerClient::find_refusal, &scheduler_));
    }
    return site;
}

std::vector<Address> BatchSite::dispatcher_addresses() {
    return scheduler_.addresses_for_nodes(
        context_.dispatchers(site_), site_.is_tunnelled() ? read_partitions() : std::vector<PartitionInfo>{});
}

/// With no partition, nothing of ours is left running on the front end.
void BatchSite::maintain_tunnel(bool is_needed) {
    if (!is_needed) return scheduler_.close_tunnel();
    if (Clock::now() < next_tunnel_.next) return;
    try {
        static_cast<void>(dispatcher_addresses());
        next_tunnel_ = {};
    } catch (const Error& error) {
        back_off(next_tunnel_);
        set_problem(error.what());
        if (!check_) back_off(check_.emplace());
    }
}

void BatchSite::submit(PartitionInfo& partition) {
    Ticket ticket{.partition = partition.id, .secret = random_token(), .certificate = context_.certificate};
    try {
        ticket.dispatchers = order_for_partition(dispatcher_addresses(), partition.id);
        partition.directory = scheduler_.directory_for(partition);
    } catch (const Error& error) {
        if (stop_.stop_requested()) throw;
        return store::end_partition(database_, partition.id, error.what(), Fault::yes);
    }
    if (!store::begin_submission(connection_, partition.id, ticket.secret, partition.directory)) return;
    const SubmitOutcome submission = scheduler_.submit(partition, ticket);
    poll_soon(scheduler_.account_of(partition));
    if (submission.handle) {
        partition.handle = *submission.handle;
        store::note_partition_handle(connection_, partition.id, partition.handle);
        return log::info("partition {} is batch job {} at site {}", number(partition.id), partition.handle,
                         site_.name);
    }
    log::warn("site {} could not submit partition {}: {}", site_.name, number(partition.id),
              submission.failure);
    store::count_scheduler_error(connection_, site_.name);
    if (submission.is_in_doubt)
        return store::note_uncertain_submission(connection_, partition.id, submission.failure);
    store::end_partition(database_, partition.id, submission.failure, Fault::yes);
    scheduler_.clean_up(partition);
}

void BatchSite::cancel_if_due(const PartitionInfo& partition) {
    PartitionTracking& tracking = tracking_[partition.id];
    const std::string& account = scheduler_.account_of(partition);
    if (std::exchange(tracking.launchers, partition.launchers) > 0 && partition.launchers == 0)
        poll_soon(account);
    if (partition.state != PartitionState::draining || partition.handle.empty()) return;
    if (partition.tasks > 0 && !cancels_busy_partitions_) return;
    const bool is_ending = partition.joined > 0 && partition.launchers == 0;
    // A scheduler can take minutes to end a parallel job, and its user should not wait that long for the
    // cause.
    if (!tracking.cancel_at && partition.has_failed && partition.joined > 0)
        store::amend_partition_note(connection_, partition.id,
                                    end_reason(partition, nullptr, scheduler_.log_tail(partition)));
    if (!tracking.cancel_at) tracking.cancel_at = Clock::now() + (is_ending ? self_exit_grace : 0s);
    if (Clock::now() < tracking.cancel_at) return;
    tracking.cancel_at = Clock::now() + std::max(site_.poll, self_exit_grace);
    tracking.is_cancel_due = true;
    polls_[account].next = Clock::now();
}

void BatchSite::cancel(const PartitionInfo& partition, const BatchJob& job) {
    PartitionTracking& tracking = tracking_[partition.id];
    tracking.is_cancel_due = false;
    tracking.was_cancelled = true;
    scheduler_.cancel(scheduler_.account_of(partition), job.handle);
    poll_soon(scheduler_.account_of(partition));
}

void BatchSite::poll(const std::string& account) {
    std::vector<BatchJob> jobs;
    try {
        jobs = scheduler_.list(account);
    } catch (const Error& error) {
        back_off(polls_[account]);
        return handle_listing_failure(account, error);
    }
    back_off(polls_[account]);
    for (const PartitionInfo& partition : read_partitions()) {
        if (partition.since_submission && scheduler_.account_of(partition) == account)
            update_from_listing(partition, find_job(jobs, partition));
    }
    cancel_strays(account, jobs);
}

/// The failure may affect only that account. A check under our own account shows whether the site is at
/// fault.
void BatchSite::handle_listing_failure(const std::string& account, const Error& error) {
    if (stop_.stop_requested()) return;
    warn_(fmt::format("site {} cannot list the batch jobs of {}: {}", site_.name, account, error.what()));
    store::count_scheduler_error(connection_, site_.name);
    if (!check_) check_.emplace();
    for (const PartitionInfo& partition : read_partitions()) {
        if (!partition.since_submission || scheduler_.account_of(partition) != account) continue;
        if (is_overdue(partition) || (error.kind() == ErrorKind::forbidden && partition.launchers == 0)) {
            store::end_partition(
                database_, partition.id,
                fmt::format("it was given up because its scheduler cannot be asked: {}", error.what()));
        } else if (partition.joined == 0) {
            store::note_scheduler_status(connection_, partition.id, fmt::format("nothing; {}", error.what()),
                                         false);
        }
    }
}

void BatchSite::update_from_listing(const PartitionInfo& partition, const BatchJob* job) {
    int& absences = tracking_[partition.id].absences;
    absences = job == nullptr ? absences + 1 : 0;
    if (job == nullptr) {
        if (!may_be_gone(partition, absences)) return;
        std::string log_tail = scheduler_.log_tail(partition);
        if (is_gone(partition, log_tail, site_.patience)) end(partition, nullptr, std::move(log_tail));
        return;
    }
    if (partition.handle.empty()) {
        log::info("partition {} has turned up as batch job {}", number(partition.id), job->handle);
        store::note_partition_handle(connection_, partition.id, job->handle);
    } else if (job->state == BatchState::over) {
        end(partition, job, scheduler_.log_tail(partition));
    } else if (tracking_[partition.id].is_cancel_due) {
        cancel(partition, *job);
    } else if (job->state == BatchState::stuck && partition.state < PartitionState::running) {
        store::drain_partition(connection_, partition.id,
                               fmt::format("the scheduler would never start batch job {}: {}", job->handle,
                                           scheduler_.explain(scheduler_.account_of(partition), *job)),
                               Fault::yes);
        database_.announce({.partitions = true});
    } else if (partition.joined == 0) {
        const bool has_started = job->state == BatchState::running;
        store::note_scheduler_status(connection_, partition.id, has_started ? "" : job->reason, has_started);
    }
}

void BatchSite::end(const PartitionInfo& partition, const BatchJob* job, std::string log_tail) {
    const bool is_fault = partition.state != PartitionState::draining && partition.is_unproved();
    // A batch job that starts and dies between two listings has wasted an allocation all the same.
    if (is_fault && (!log_tail.empty() || (job != nullptr && job->reason != "CANCELLED")))
        store::note_scheduler_status(connection_, partition.id, "", true);
    if (!is_fault && !partition.has_failed) log_tail.clear();
    const std::string note = end_reason(partition, job, log_tail);
    // If the listings were wrong and the job still exists, a later listing shows it as a stray.
    if (job == nullptr && !partition.handle.empty() && !partition.run_time &&
        !tracking_[partition.id].was_cancelled)
        watched_accounts_[scheduler_.account_of(partition)] = Clock::now() + vanished_job_watch;
    store::end_partition(
        database_, partition.id, note, is_fault ? Fault::yes : Fault::no,
        has_confirmed_death(partition, job) ? store::Processes::dead : store::Processes::unknown);
    scheduler_.clean_up(partition);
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
        if (job.state != BatchState::over && strays.contains(job.name))
            scheduler_.cancel(account, job.handle);
    }
}

}  // namespace htcgrid::controller
