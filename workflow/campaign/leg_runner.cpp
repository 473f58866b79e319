#include "workflow/campaign/leg_runner.hpp"

#include <algorithm>
#include <random>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::workflow::campaign {
namespace {

constexpr std::string_view lost_allocation = "lost its allocation";

/// Each leg gets new ports, below those that Linux gives to outgoing connections.
int random_first_port() {
    return 10'000 + static_cast<int>(std::random_device{}() % (22'000 - limits::components));
}

}  // namespace

std::optional<Layout> layout_of(const Leg& leg, const Campaign& campaign) {
    if (!std::ranges::equal(leg.places, campaign.components, {}, &LegPlace::component, &Component::name))
        return std::nullopt;
    Layout layout;
    for (const LegPlace& place : leg.places) {
        const auto queue = std::ranges::find(campaign.queues, place.site, &SchedulerQueue::site);
        if (queue == campaign.queues.end() ||
            !std::ranges::binary_search(campaign.settings[layout.size()].sizes, place.processes))
            return std::nullopt;
        layout.push_back({static_cast<int>(queue - campaign.queues.begin()), place.processes});
    }
    return layout;
}

void LegRunner::start(std::optional<int> restart_leg) {
    const Campaign& campaign = context_.campaign;
    LegSetup setup{.leg = leg_.number, .layout = layout_, .first_port = random_first_port()};
    for (int queue = 0; queue < std::ssize(campaign.queues); ++queue)
        setup.addresses.push_back(context_.agents.addresses(queue));
    const std::vector<Scripts> scripts = scripts_for(campaign, context_.site_model, setup);
    int site = 0;
    try {
        std::map<int, std::vector<std::string>> names;
        for (std::size_t i = 0; i < layout_.size(); ++i) {
            site = layout_[i].site;
            context_.directories[site].prepare(leg_.number, campaign.components[i], campaign.settings[i],
                                               restart_leg, scripts[i]);
            names[site].push_back(campaign.components[i].name);
        }
        if (leg_.stops - time_now() < campaign.change / 2)
            refuse("moving its files took {}, which left it no time",
                   format_duration(time_now() - leg_.started), Remedy{"raise 'change'"});
        for (const auto& [queue, components] : names) {
            site = queue;
            const auto place = std::ranges::find(leg_.places, components.front(), &LegPlace::component);
            context_.directories[site].start(leg_.number, place->job, leg_.stops - time_now(), components);
        }
        leg_.state = LegState::running;
        leg_.started = time_now();
    } catch (const Error& error) {
        suspect_ = {site, error.kind() == ErrorKind::unavailable};
        abandon(error.what());
    }
}

void LegRunner::ask_to_stop() {
    is_stop_requested_ = true;
    order_all("stop");
}

void LegRunner::order_all(std::string_view word) {
    for (const SiteAssignment& assignment : layout_) {
        if (sent_orders_.contains({assignment.site, word})) continue;
        try {
            context_.directories[assignment.site].order(leg_.number, word);
            sent_orders_.emplace(assignment.site, word);
        } catch (const Error&) {  // NOLINT(*-empty-catch): its agent ends the leg in time by itself
        }
    }
}

void LegRunner::read_ends() {
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        if (ends_.contains(i)) continue;
        const LegPlace& place = leg_.places[i];
        const int site = layout_[i].site;
        std::string line = context_.agents.end_of(site, leg_.number, place.component);
        if (line.empty() && context_.agents.is_alive(site, place.job)) continue;
        // The agent's last output may not have reached the gateway.
        if (line.empty()) line = context_.directories[site].end_of(leg_.number, place.component);
        if (line.empty()) line = fmt::format("0 {}", lost_allocation);
        const std::size_t gap = line.find(' ');
        const End end{std::chrono::milliseconds{to_integer<std::int64_t>(line.substr(0, gap)).value_or(0)},
                      line.substr(gap + 1)};
        if (end.outcome != "ok" && !first_failed_) {
            first_failed_ = i;
            if (end.outcome != lost_allocation) suspect_ = {site};
        }
        ends_[i] = end;
        first_end_ = first_end_.value_or(time_now());
    }
}

void LegRunner::poll() {
    const Campaign& campaign = context_.campaign;
    std::string problem;
    try {
        read_ends();
        if (first_failed_) order_all("kill");
        // A component that ends unasked has most likely reached the goal. A signal could only spoil the end
        // of the others, so they get the grace time first.
        if (is_stop_requested_ || time_now() - first_end_.value_or(time_now()) > campaign.grace)
            ask_to_stop();
        if (ends_.size() == layout_.size()) return collect_results();
        if (first_failed_)
            problem = fmt::format("{} {}", quote(leg_.places[*first_failed_].component),
                                  ends_[*first_failed_].outcome);
        if (time_now() > leg_.stops + campaign.grace)
            problem = "a component has not reported its end in time";
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable) return abandon(error.what());
        problem = error.what();
    }
    problem_since_ = problem.empty() ? std::nullopt : std::optional{problem_since_.value_or(time_now())};
    if (time_now() - problem_since_.value_or(time_now()) > campaign.patience) abandon(problem);
}

void LegRunner::collect_results() {
    const Campaign& campaign = context_.campaign;
    std::string faults;
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        const LegPlace& place = leg_.places[i];
        const std::string log = context_.directories[layout_[i].site].fetch_log(leg_.number, place.component);
        // A failing component takes its peers with it, and we cannot know which was first, so all are listed.
        const std::string& outcome = ends_[i].outcome;
        if (outcome == "ok" || (outcome == "was ended" && first_failed_ != i)) continue;
        faults += fmt::format("{}{} at site {} {}{}", faults.empty() ? "" : "; ", quote(place.component),
                              quote(place.site), outcome,
                              log.empty() ? "" : fmt::format(" (it last printed: {})", log));
    }
    if (first_failed_) return fail_leg(faults);
    Duration run_time{};
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        context_.directories[layout_[i].site].fetch(leg_.number, campaign.components[i],
                                                    campaign.settings[i]);
        run_time = std::max(run_time, ends_[i].run_time);
    }
    if (!context_.archive.is_intact(leg_))
        fail(ErrorKind::unavailable, "its restart files are not as they were when its components ended");
    const double reached = context_.archive.progress_in(leg_.number, campaign);
    if (reached <= leg_.from) refuse("it started at {} and stopped at {}", leg_.from, reached);
    context_.archive.flush(leg_.number);
    leg_.state = LegState::saved;
    leg_.reached = reached;
    leg_.ended = leg_.started + run_time;
}

void LegRunner::abandon(std::string why) {
    order_all("kill");
    fail_leg(std::move(why));
}

void LegRunner::fail_leg(std::string why) {
    context_.archive.discard(leg_);
    leg_.state = LegState::failed;
    leg_.ended = time_now();
    leg_.note = std::move(why);
}

}  // namespace htcgrid::workflow::campaign
