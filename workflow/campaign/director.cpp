#include "workflow/campaign/director.hpp"

#include <algorithm>
#include <csignal>
#include <ranges>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/host.hpp"
#include "libhtcgrid/system/lock.hpp"
#include "libhtcgrid/system/program.hpp"
#include "workflow/campaign/leg_runner.hpp"
#include "workflow/campaign/story.hpp"
#include "workflow/coupled/tenancy.hpp"

namespace htcgrid::workflow::campaign {
namespace {

using namespace std::chrono_literals;

constexpr std::ptrdiff_t most_legs_shown = 1000;
/// Any but 0 and 1 has the task start again.
constexpr int interrupted = exit_no_gateway;

bool may_pass(const Error& error) {
    return error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal;
}

void say(int stream, const std::string& line) {
    static_cast<void>(try_write(stream, fmt::format("{} {}\n", format_utc(time_now()), line)));
}

void tell_gateway(api::Gateway& gateway, CampaignReport report) {
    report.legs.erase(report.legs.begin(),
                      report.legs.end() - std::min(most_legs_shown, std::ssize(report.legs)));
    gateway.transport().send("PUT", fmt::format("/v1/jobs/{}/campaign", number(report.job)),
                             api::to_json(report));
}

/// It lies beside the scripts of that site's partitions, unless the file says otherwise.
std::string directory_at(const SiteDefinition& site, const Queue& queue, const Home& home,
                         const std::string& id) {
    std::string parent = queue.directory.empty() ? site.directory : queue.directory;
    if (parent.empty()) parent = site.ssh.empty() ? home.batch().native() : "~/.htcgrid-batch";
    if (!parent.starts_with('/') && !parent.starts_with("~/")) parent.insert(0, "~/");
    return fmt::format("{}/campaign-{}-{}", parent, id, site.name);
}

class Director {
public:
    Director(api::Gateway& gateway, const Home& home, const Archive& archive, CampaignReport& report)
        : gateway_{gateway},
          archive_{archive},
          report_{report},
          campaign_{read_campaign(read_file(archive.description(), mebibyte), archive.description())},
          terrain_{campaign_, gateway.sites()},
          strategy_{campaign_, terrain_.model()},
          posts_{gateway, campaign_, terrain_, report} {
        if (campaign_.name.empty()) campaign_.name = gateway.status(report.job).name;
        for (int queue = 0; queue < std::ssize(campaign_.queues); ++queue) {
            const SiteDefinition site = terrain_.site(queue).definition.value_or(SiteDefinition{});
            outposts_.emplace_back(site, directory_at(site, campaign_.queues[queue], home, report.id),
                                   home.connections(), archive);
        }
        report.unit = campaign_.unit;
        report.goal = campaign_.goal;
        note_progress();
        for (const Leg& leg : report.legs) learn_from(leg);
        if (!report.legs.empty() && report.legs.back().state <= LegState::running)
            take_over(report.legs.back());
    }

    int run(const SignalWaiter& signals) {
        for (;;) {
            try {
                if (const std::optional<int> status = step(signals)) return *status;
            } catch (const Error& error) {
                if (!may_pass(error)) throw;
            }
            try {
                publish(describe_standing(report_));
            } catch (const Error&) {  // NOLINT(*-empty-catch): it is not worth a leg, whose end insists
            }
            if (signals.wait(beat_of(campaign_))) return leave();
        }
    }

private:
    [[nodiscard]] LegRunner::Surroundings surroundings() {
        return {campaign_, terrain_, archive_, outposts_, posts_};
    }

    void take_over(Leg& leg) {
        const std::optional<Layout> layout = layout_of(leg, campaign_);
        runner_.emplace(surroundings(), leg, layout.value_or(Layout{}));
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
        const Leg* const set = last_saved(report_);
        report_.progress = set == nullptr ? campaign_.from : set->reached.value_or(0);
    }

    void publish(std::string note) {
        report_.note = std::move(note);
        std::string text = api::to_json(report_);
        if (text == published_) return;
        archive_.save(report_);
        tell_gateway(gateway_, report_);
        published_ = std::move(text);
    }

    /// Returns the exit status, at the end.
    std::optional<int> step(const SignalWaiter& signals) {
        posts_.look();
        const bool is_to_stop = ::access(archive_.stop_request().c_str(), F_OK) == 0;
        if (runner_) {
            tend(*runner_, is_to_stop);
            if (!runner_)
                return std::nullopt;  // Its files took time to fetch, so the queues need a new look.
        }
        if (!runner_ && report_.progress >= report_.goal)
            return wind_up(
                fmt::format("The campaign has reached {}. Its last files are in {}.",
                            describe_progress(report_), quote((archive_.root() / "latest").native())),
                exit_success);
        if (!runner_ && is_to_stop) {
            wind_up(describe_stop(report_), exit_task_failed);
            // Its job has neither failed nor reached the goal.
            end_tenancy(gateway_, report_.job);
            static_cast<void>(signals.wait(1min));
            return exit_task_failed;
        }
        if (!runner_) check_hope();
        carry_out(strategy_.decide(standing()));
        return std::nullopt;
    }

    void tend(LegRunner& runner, bool is_to_stop) {
        const Leg& leg = report_.legs.back();
        if (is_to_stop && time_now() - leg.started >= campaign_.change) runner.ask_to_stop();
        if (runner.is_stopping() && !change_began_) change_began_ = Clock::now();
        runner.tend();
        if (leg.state != LegState::running) close(runner);
    }

    void close(const LegRunner& runner) {
        const Leg& leg = report_.legs.back();
        if (leg.state == LegState::saved) {
            report_.failures = 0;
            for (const Spot& spot : runner.layout()) posts_.note_saved_leg(spot.site);
        } else {
            blame(runner.suspect(), leg.note);
            change_began_.reset();
        }
        runner_.reset();
        learn_from(leg);
        note_progress();
        archive_.save(report_);
        archive_.tidy(report_, campaign_);
        say(STDOUT_FILENO, describe_leg(leg, report_.unit));
    }

    void blame(const std::optional<LegRunner::Suspect>& suspect, const std::string& why) {
        if (!suspect || !suspect->is_unreachable) ++report_.failures;
        if (!suspect) return;
        const bool is_spare = strategy_.best(posts_.trusted().reset(suspect->queue)).has_value();
        posts_.note_failed_leg(suspect->queue, why, suspect->is_unreachable, is_spare);
    }

    void check_hope() {
        if (report_.failures >= campaign_.tries)
            refuse("{} in a row made no progress. In the last, {}. The logs are in {}",
                   count_of(report_.failures, "leg"), report_.legs.back().note,
                   quote(archive_.leg(report_.legs.back().number).native()));
        const Sites hopeful = posts_.hopeful();
        if (strategy_.best(hopeful)) return;
        for (std::size_t i = 0; i < report_.queues.size(); ++i) {
            if (!hopeful[i])
                refuse("it cannot do without site {}, where {} failed: {}", quote(report_.queues[i].site),
                       count_of(campaign_.tries, "job"), report_.queues[i].problem);
        }
    }

    [[nodiscard]] Standing standing() const {
        Standing now{.posts = posts_.standing(),
                     .work_left = report_.goal - report_.progress,
                     .last_change = last_change_};
        if (runner_) {
            const Leg& leg = report_.legs.back();
            now.run = {runner_->layout(), time_now() - leg.started,
                       runner_->is_stopping() ? 0s : leg.stops - time_now()};
        }
        return now;
    }

    void carry_out(const Moves& moves) {
        for (int queue = 0; queue < std::ssize(outposts_); ++queue) {
            if (moves.release[queue]) posts_.release(queue);
            if (moves.submit[queue]) posts_.submit(queue, outposts_[queue].directory());
        }
        if (moves.stop && runner_) runner_->ask_to_stop();
        if (moves.start) start(*moves.start);
        if (!runner_) change_began_.reset();
    }

    /// The last that is still whole. Nothing if the campaign is at its start.
    std::optional<int> set_to_start_from() {
        std::optional<int> lost;
        for (Leg& leg : std::views::reverse(report_.legs)) {
            if (leg.state != LegState::saved) continue;
            if (!archive_.is_whole(leg)) {
                lost = lost.value_or(leg.number);
                continue;
            }
            for (Leg& later : std::span{report_.legs}.subspan(leg.number)) {
                if (later.state != LegState::saved) continue;
                later.state = LegState::failed;
                later.note = "its restart files have been damaged since";
                say(STDOUT_FILENO, describe_leg(later, report_.unit));
            }
            return leg.number;
        }
        if (lost)
            refuse("no set of restart files is whole, back from {}", quote(archive_.leg(*lost).native()));
        return std::nullopt;
    }

    void start(const Moves::Start& start) {
        Leg leg{.number = static_cast<int>(report_.legs.size()) + 1,
                .started = time_now(),
                .stops = time_now() + start.length};
        const std::optional<int> set = set_to_start_from();
        note_progress();
        leg.from = report_.progress;
        for (const auto& [site, processors] : start.layout) {
            const CampaignQueue& queue = report_.queues[site];
            leg.places.push_back({campaign_.components[leg.places.size()].name, queue.site, processors,
                                  queue.job.value_or(JobId{})});
        }
        LegRunner& runner =
            runner_.emplace(surroundings(), report_.legs.emplace_back(std::move(leg)), start.layout);
        archive_.save(report_);
        runner.start(set);
        if (change_began_) last_change_ = std::chrono::floor<Duration>(Clock::now() - *change_began_);
        change_began_.reset();
        if (report_.legs.back().state == LegState::failed) close(runner);
    }

    int wind_up(const std::string& note, int status) {
        posts_.release_all();
        publish(note);
        for (const Outpost& outpost : outposts_) {
            try {
                outpost.clear();
            } catch (const Error& error) {
                say(STDERR_FILENO, error.what());
            }
        }
        say(STDOUT_FILENO, note);
        return status;
    }

    /// Unless it is cancelled, the allocations run on for the next director.
    int leave() {
        const JobStatus own = gateway_.status(report_.job);
        if (own.stopping == 0 && !has_ended(own.state)) return interrupted;
        if (runner_) {
            posts_.release_all();
            runner_->abandon("it was cancelled");
        }
        return wind_up(describe_stop(report_), exit_task_failed);
    }

    api::Gateway& gateway_;
    const Archive& archive_;
    CampaignReport& report_;
    Campaign campaign_;
    Terrain terrain_;
    Strategy strategy_;
    Posts posts_;
    std::vector<Outpost> outposts_;
    std::optional<LegRunner> runner_;
    std::optional<Clock::time_point> change_began_;
    Duration last_change_{};
    std::string published_;
};

/// A full disk must not keep it from letting the allocations go.
void give_up(api::Gateway& gateway, const Archive& archive, CampaignReport& report, std::string_view why) {
    report.note = fmt::format("The campaign has given up at {}: {}. Mend that, and submit it again to go on.",
                              describe_progress(report), why.substr(0, why.find_last_not_of('.') + 1));
    say(STDERR_FILENO, report.note);
    release_every_post(gateway, report);
    for (CampaignQueue& queue : report.queues) queue.is_running = false;
    tell_gateway(gateway, report);
    archive.save(report);
}

}  // namespace

int direct(const Home& home, const Archive& archive, JobId own) {
    const SignalWaiter signals{SIGTERM};
    api::Gateway gateway{home};
    std::optional<RoleLock> lock;
    const auto is_ours = [&] { return (lock = RoleLock::try_take(archive.lock())).has_value(); };
    if (!eventually(is_ours, 10s))
        fail(ErrorKind::unavailable, "another director has {}", quote(archive.root().native()));
    CampaignReport report = archive.load().value_or(CampaignReport{});
    if (std::exchange(report.job, own) != own) report.failures = 0;
    try {
        return Director{gateway, home, archive, report}.run(signals);
    } catch (const Error& error) {
        if (may_pass(error)) throw;
        give_up(gateway, archive, report, error.what());
    }
    return exit_task_failed;
}

}  // namespace htcgrid::workflow::campaign
