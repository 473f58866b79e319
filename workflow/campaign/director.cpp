#include "workflow/campaign/director.hpp"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/json/json.hpp"
#include "workflow/campaign/leg_runner.hpp"
#include "workflow/campaign/messages.hpp"
#include "workflow/coupled/allocation_job.hpp"

namespace htcgrid::workflow::campaign {
namespace {

using namespace std::chrono_literals;

constexpr std::ptrdiff_t max_legs_shown = 1000;
/// Any exit status but 0 and 1 makes the task start again.
constexpr int interrupted = exit_no_gateway;

bool is_transient(const Error& error) {
    return error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal;
}

void log_line(int stream, const std::string& line) {
    static_cast<void>(try_write(stream, fmt::format("{} {}\n", format_utc(time_now()), line)));
}

void send_report(api::Gateway& gateway, CampaignReport report) {
    report.legs.erase(report.legs.begin(),
                      report.legs.end() - std::min(max_legs_shown, std::ssize(report.legs)));
    gateway.transport().send("PUT", fmt::format("/v1/jobs/{}/campaign", number(report.job)),
                             api::to_json(report));
}

/// The pace is that of the last few legs that were saved, and so leaves out the waits for allocations.
JobProgress progress_of(const CampaignReport& report, double start) {
    constexpr int most_legs = 10;
    JobProgress progress{.unit = report.unit,
                         .done = std::max(std::min(report.progress, report.goal) - start, 0.0),
                         .total = std::max(report.goal - start, 0.0),
                         .failed = std::ranges::count(report.legs, LegState::failed, &Leg::state)};
    Duration time{};
    double work = 0;
    for (int legs = 0; const Leg& leg : std::views::reverse(report.legs)) {
        if (leg.state != LegState::saved || ++legs > most_legs) continue;
        time += leg.ended.value_or(leg.started) - leg.started;
        work += leg.reached.value_or(leg.from) - leg.from;
    }
    if (work > 0) {
        const auto pace =
            std::clamp<std::chrono::duration<double>>(time / work, Duration{}, 10 * limits::time);
        progress.pace = std::chrono::round<Duration>(pace);
    }
    return progress;
}

/// The directory lies beside the scripts of the site's partitions, unless the campaign's file names a place.
std::string directory_at(const SiteDefinition& site, const SchedulerQueue& queue, const Home& home,
                         const std::string& id) {
    std::string parent = queue.directory.empty() ? site.directory : queue.directory;
    if (parent.empty()) parent = site.ssh.empty() ? home.batch().native() : "~/.htcgrid-batch";
    if (!parent.starts_with('/') && !parent.starts_with("~/")) parent.insert(0, "~/");
    return fmt::format("{}/campaign-{}-{}", parent, id, site.name);
}

class Director {
public:
    Director(api::Gateway& gateway, const Home& home, const Archive& archive, CampaignReport& report,
             std::vector<JobId> earlier_directors)
        : gateway_{gateway},
          archive_{archive},
          report_{report},
          campaign_{read_campaign(read_file(archive.description(), mebibyte), archive.description())},
          site_model_{campaign_, gateway.sites()},
          strategy_{campaign_, site_model_.model()},
          agents_{gateway, campaign_, site_model_, report},
          earlier_directors_{std::move(earlier_directors)} {
        if (campaign_.name.empty()) campaign_.name = gateway.status(report.job).name;
        for (int queue = 0; queue < std::ssize(campaign_.queues); ++queue) {
            const SiteDefinition site = site_model_.site(queue).definition.value_or(SiteDefinition{});
            directories_.emplace_back(site, directory_at(site, campaign_.queues[queue], home, report.id),
                                      home.connections(), archive);
        }
        report.unit = campaign_.unit;
        report.goal = campaign_.goal;
        // The last director has given up, and a retry of its job gets as many tries as a new submission.
        if (report.failures >= campaign_.tries) report.failures = 0;
        note_progress();
        for (const Leg& leg : report.legs) learn_from(leg);
        if (!report.legs.empty() && report.legs.back().state <= LegState::running)
            resume_leg(report.legs.back());
    }

    int run(const SignalWaiter& signals) {
        for (;;) {
            try {
                if (const std::optional<int> status = step(signals)) return *status;
            } catch (const Error& error) {
                if (!is_transient(error)) throw;
            }
            try {
                publish(describe_status(report_));
            } catch (const Error&) {  // NOLINT(*-empty-catch): a leg's end must save, but this need not
            }
            if (signals.wait(poll_interval(campaign_))) return handle_sigterm();
        }
    }

private:
    [[nodiscard]] LegRunner::Context leg_context() {
        return {campaign_, site_model_, archive_, directories_, agents_};
    }

    void resume_leg(Leg& leg) {
        const std::optional<Layout> layout = layout_of(leg, campaign_);
        runner_.emplace(leg_context(), leg, layout.value_or(Layout{}));
        if (layout && leg.state == LegState::running) return;
        runner_->abandon("it was interrupted");
        runner_.reset();
    }

    void learn_from(const Leg& leg) {
        const std::optional<Layout> layout = layout_of(leg, campaign_);
        if (leg.state == LegState::saved && layout)
            strategy_.learn_from(*layout, leg.reached.value_or(0) - leg.from,
                                 leg.ended.value_or(leg.started) - leg.started);
    }

    void note_progress() {
        const Leg* const saved = last_saved(report_);
        report_.progress = saved == nullptr ? campaign_.from : saved->reached.value_or(0);
    }

    void publish(std::string note) {
        report_.note = std::move(note);
        std::string text = api::to_json(report_);
        if (text == published_) return;
        archive_.save(report_);
        send_report(gateway_, report_);
        gateway_.report_progress(report_.job, {progress_of(report_, campaign_.from), earlier_directors_});
        published_ = std::move(text);
    }

    /// Returns the exit status once the campaign has ended.
    std::optional<int> step(const SignalWaiter& signals) {
        agents_.poll();
        const bool is_stop_requested = ::access(archive_.stop_request().c_str(), F_OK) == 0;
        if (runner_) {
            poll_leg(*runner_, is_stop_requested);
            if (!runner_)
                return std::nullopt;  // Fetching the files took time, so the queues must be polled again.
        }
        if (!runner_ && report_.progress >= report_.goal)
            return finish(
                fmt::format("The campaign has reached {}. Its last files are in {}.",
                            describe_progress(report_), quote((archive_.root() / "latest").native())),
                exit_success);
        if (!runner_ && is_stop_requested) {
            finish(describe_stop(report_), exit_task_failed);
            // The director cancels its own job, which has neither failed nor reached the goal.
            cancel_unless_purged(gateway_, report_.job);
            remove_tree(archive_.stop_request());  // Otherwise a retry of the job would stop at once.
            static_cast<void>(signals.wait(1min));
            return exit_task_failed;
        }
        if (!runner_) check_can_continue();
        apply(strategy_.decide(snapshot()));
        return std::nullopt;
    }

    void poll_leg(LegRunner& runner, bool is_stop_requested) {
        const Leg& leg = report_.legs.back();
        if (is_stop_requested && time_now() - leg.started >= campaign_.change) runner.ask_to_stop();
        if (runner.is_stopping() && !change_began_) change_began_ = Clock::now();
        runner.poll();
        if (leg.state != LegState::running) finish_leg(runner);
    }

    void finish_leg(const LegRunner& runner) {
        const Leg& leg = report_.legs.back();
        if (leg.state == LegState::saved) {
            report_.failures = 0;
            for (const SiteAssignment& assignment : runner.layout()) agents_.note_saved_leg(assignment.site);
        } else {
            record_failure(runner.suspect(), leg.note);
            change_began_.reset();
        }
        runner_.reset();
        learn_from(leg);
        note_progress();
        archive_.save(report_);
        archive_.prune(report_, campaign_);
        log_line(STDOUT_FILENO, describe_leg(leg, report_.unit));
    }

    void record_failure(const std::optional<LegRunner::Suspect>& suspect, const std::string& why) {
        if (!suspect || !suspect->is_unreachable) ++report_.failures;
        if (!suspect) return;
        const bool is_spare = strategy_.best(agents_.usable_now().reset(suspect->queue)).has_value();
        agents_.note_failed_leg(suspect->queue, why, suspect->is_unreachable, is_spare);
    }

    void check_can_continue() {
        if (report_.failures >= campaign_.tries)
            refuse("{} in a row made no progress. In the last, {}. The logs are in {}",
                   count_of(report_.failures, "leg"), report_.legs.back().note,
                   quote(archive_.leg(report_.legs.back().number).native()));
        const Sites viable = agents_.viable();
        if (strategy_.best(viable)) return;
        for (std::size_t i = 0; i < report_.queues.size(); ++i) {
            if (!viable[i])
                refuse("it cannot do without site {}, where {} failed: {}", quote(report_.queues[i].site),
                       count_of(campaign_.tries, "job"), report_.queues[i].problem);
        }
    }

    [[nodiscard]] CampaignSnapshot snapshot() const {
        CampaignSnapshot now{.queues = agents_.snapshot(),
                             .work_left = report_.goal - report_.progress,
                             .last_change = last_change_};
        if (runner_) {
            const Leg& leg = report_.legs.back();
            now.run = {runner_->layout(), time_now() - leg.started,
                       runner_->is_stopping() ? 0s : leg.stops - time_now()};
        }
        return now;
    }

    void apply(const Decision& decision) {
        for (int queue = 0; queue < std::ssize(directories_); ++queue) {
            if (decision.release[queue]) agents_.release(queue);
            if (decision.submit[queue]) agents_.submit(queue, directories_[queue].directory());
        }
        if (decision.stop && runner_) runner_->ask_to_stop();
        if (decision.start) start(*decision.start);
        if (!runner_) change_began_.reset();
    }

    /// Returns the last saved leg whose restart files are intact, or nothing if the campaign is at its start.
    std::optional<int> find_restart_leg() {
        std::optional<int> lost;
        for (Leg& leg : std::views::reverse(report_.legs)) {
            if (leg.state != LegState::saved) continue;
            if (!archive_.is_intact(leg)) {
                lost = lost.value_or(leg.number);
                continue;
            }
            for (Leg& later : std::span{report_.legs}.subspan(leg.number)) {
                if (later.state != LegState::saved) continue;
                later.state = LegState::failed;
                later.note = "its restart files have been damaged since";
                log_line(STDOUT_FILENO, describe_leg(later, report_.unit));
            }
            return leg.number;
        }
        if (lost)
            refuse("no set of restart files is whole, back from {}", quote(archive_.leg(*lost).native()));
        return std::nullopt;
    }

    void start(const Decision::NextLeg& start) {
        Leg leg{.number = static_cast<int>(report_.legs.size()) + 1,
                .started = time_now(),
                .stops = time_now() + start.length};
        const std::optional<int> restart_leg = find_restart_leg();
        note_progress();
        leg.from = report_.progress;
        for (const auto& [site, processors] : start.layout) {
            const CampaignQueue& queue = report_.queues[site];
            leg.places.push_back({campaign_.components[leg.places.size()].name, queue.site, processors,
                                  queue.job.value_or(JobId{})});
        }
        LegRunner& runner =
            runner_.emplace(leg_context(), report_.legs.emplace_back(std::move(leg)), start.layout);
        archive_.save(report_);
        runner.start(restart_leg);
        if (change_began_) last_change_ = std::chrono::floor<Duration>(Clock::now() - *change_began_);
        change_began_.reset();
        if (report_.legs.back().state == LegState::failed) finish_leg(runner);
    }

    int finish(const std::string& note, int status) {
        agents_.release_all();
        publish(note);
        for (const SiteDirectory& directory : directories_) {
            try {
                directory.clear();
            } catch (const Error& error) {
                log_line(STDERR_FILENO, error.what());
            }
        }
        log_line(STDOUT_FILENO, note);
        return status;
    }

    /// Unless the director's job was cancelled, the allocations keep running for the next director.
    int handle_sigterm() {
        const JobStatus own = gateway_.status(report_.job);
        if (own.stopping == 0 && !has_ended(own.state)) return interrupted;
        if (runner_) {
            agents_.release_all();
            runner_->abandon("it was cancelled");
        }
        return finish(describe_stop(report_), exit_task_failed);
    }

    api::Gateway& gateway_;
    const Archive& archive_;
    CampaignReport& report_;
    Campaign campaign_;
    SiteModel site_model_;
    Strategy strategy_;
    AgentJobs agents_;
    std::vector<SiteDirectory> directories_;
    std::optional<LegRunner> runner_;
    std::optional<Clock::time_point> change_began_;
    Duration last_change_{};
    std::string published_;
    std::vector<JobId> earlier_directors_;
};

/// The report is saved last, so that a full disk cannot keep the allocations from being released.
void give_up(api::Gateway& gateway, const Archive& archive, CampaignReport& report, std::string_view why) {
    report.note = fmt::format(
        "The campaign has given up at {}: {}. Mend that, and submit it again or retry its job to go on.",
        describe_progress(report), why.substr(0, why.find_last_not_of('.') + 1));
    log_line(STDERR_FILENO, report.note);
    cancel_all_agents(gateway, report);
    for (CampaignQueue& queue : report.queues) queue.is_running = false;
    send_report(gateway, report);
    archive.save(report);
}

}  // namespace

std::string director_key_prefix(const CampaignReport& report) {
    return "director-" + report.id;
}

int run_director(const Home& home, const Archive& archive, JobId own) {
    const SignalWaiter signals{SIGTERM};
    api::Gateway gateway{home};
    std::optional<RoleLock> lock;
    const auto is_ours = [&] { return (lock = RoleLock::try_take(archive.lock())).has_value(); };
    if (!poll_until(is_ours, 10s))
        fail(ErrorKind::unavailable, "another director has {}", quote(archive.root().native()));
    CampaignReport report = archive.load().value_or(CampaignReport{});
    std::vector<JobId> earlier_directors;
    if (const JobId last = std::exchange(report.job, own); last != own) {
        report.failures = 0;
        if (last != JobId{} && has_key_prefix(gateway, last, director_key_prefix(report)))
            earlier_directors.push_back(last);
    }
    try {
        return Director{gateway, home, archive, report, std::move(earlier_directors)}.run(signals);
    } catch (const Error& error) {
        if (is_transient(error)) throw;
        give_up(gateway, archive, report, error.what());
    }
    return exit_task_failed;
}

}  // namespace htcgrid::workflow::campaign
