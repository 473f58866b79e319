#include "workflow/campaign/leg_runner.hpp"

#include <algorithm>
#include <random>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::workflow::campaign {
namespace {

constexpr std::string_view lost_allocation = "lost its allocation";

/// Below those that Linux gives to outgoing connections, and new for each leg.
int some_first_port() {
    return 10'000 + static_cast<int>(std::random_device{}() % (22'000 - limits::components));
}

}  // namespace

std::optional<Layout> layout_of(const Leg& leg, const Campaign& campaign) {
    if (!std::ranges::equal(leg.places, campaign.components, {}, &LegPlace::component, &Component::name))
        return std::nullopt;
    Layout layout;
    for (const LegPlace& place : leg.places) {
        const auto queue = std::ranges::find(campaign.queues, place.site, &Queue::site);
        if (queue == campaign.queues.end() ||
            !std::ranges::binary_search(campaign.habits[layout.size()].sizes, place.processes))
            return std::nullopt;
        layout.push_back({static_cast<int>(queue - campaign.queues.begin()), place.processes});
    }
    return layout;
}

void LegRunner::start(std::optional<int> set) {
    const Campaign& campaign = around_.campaign;
    Muster muster{.leg = leg_.number, .layout = layout_, .first_port = some_first_port()};
    for (int queue = 0; queue < std::ssize(campaign.queues); ++queue)
        muster.addresses.push_back(around_.posts.addresses(queue));
    const std::vector<Scripts> scripts = scripts_for(campaign, around_.terrain, muster);
    int site = 0;
    try {
        std::map<int, std::vector<std::string>> names;
        for (std::size_t i = 0; i < layout_.size(); ++i) {
            site = layout_[i].site;
            around_.outposts[site].place(leg_.number, campaign.components[i], campaign.habits[i], set,
                                         scripts[i]);
            names[site].push_back(campaign.components[i].name);
        }
        if (leg_.stops - time_now() < campaign.change / 2)
            refuse("moving its files took {}, which left it no time: raise 'change'",
                   format_duration(time_now() - leg_.started));
        for (const auto& [queue, components] : names) {
            site = queue;
            const auto place = std::ranges::find(leg_.places, components.front(), &LegPlace::component);
            around_.outposts[site].start(leg_.number, place->job, leg_.stops - time_now(), components);
        }
        leg_.state = LegState::running;
        leg_.started = time_now();
    } catch (const Error& error) {
        suspect_ = {site, error.kind() == ErrorKind::unavailable};
        abandon(error.what());
    }
}

void LegRunner::ask_to_stop() {
    is_asked_ = true;
    tell_all("stop");
}

void LegRunner::tell_all(std::string_view word) {
    for (const Spot& spot : layout_) {
        if (told_.contains({spot.site, word})) continue;
        try {
            around_.outposts[spot.site].order(leg_.number, word);
            told_.emplace(spot.site, word);
        } catch (const Error&) {  // NOLINT(*-empty-catch): its agent ends the leg in time by itself
        }
    }
}

void LegRunner::gather_ends() {
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        if (ends_.contains(i)) continue;
        const LegPlace& place = leg_.places[i];
        const int site = layout_[i].site;
        std::string line = around_.posts.end_of(site, leg_.number, place.component);
        if (line.empty() && around_.posts.is_alive(site, place.job)) continue;
        // Its agent's last words may not have reached the gateway.
        if (line.empty()) line = around_.outposts[site].end_of(leg_.number, place.component);
        if (line.empty()) line = fmt::format("0 {}", lost_allocation);
        const std::size_t gap = line.find(' ');
        const End end{std::chrono::milliseconds{to_integer<std::int64_t>(line.substr(0, gap)).value_or(0)},
                      line.substr(gap + 1)};
        if (end.verdict != "ok" && !culprit_) {
            culprit_ = i;
            if (end.verdict != lost_allocation) suspect_ = {site};
        }
        ends_[i] = end;
        first_end_ = first_end_.value_or(time_now());
    }
}

void LegRunner::tend() {
    const Campaign& campaign = around_.campaign;
    std::string trouble;
    try {
        gather_ends();
        if (culprit_) tell_all("kill");
        // One that has ended unasked has most likely reached the goal, and a signal could only spoil the
        // others' end.
        if (is_asked_ || time_now() - first_end_.value_or(time_now()) > campaign.grace) ask_to_stop();
        if (ends_.size() == layout_.size()) return collect();
        if (culprit_)
            trouble = fmt::format("{} {}", quote(leg_.places[*culprit_].component), ends_[*culprit_].verdict);
        if (time_now() > leg_.stops + campaign.grace) trouble = "a component has not been heard of";
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable) return abandon(error.what());
        trouble = error.what();
    }
    trouble_since_ = trouble.empty() ? std::nullopt : std::optional{trouble_since_.value_or(time_now())};
    if (time_now() - trouble_since_.value_or(time_now()) > campaign.patience) abandon(trouble);
}

void LegRunner::collect() {
    const Campaign& campaign = around_.campaign;
    std::string faults;
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        const LegPlace& place = leg_.places[i];
        const std::string log = around_.outposts[layout_[i].site].fetch_log(leg_.number, place.component);
        // One that fails takes its peers with it, so there is no telling which was first.
        const std::string& verdict = ends_[i].verdict;
        if (verdict == "ok" || (verdict == "was ended" && culprit_ != i)) continue;
        faults += fmt::format("{}{} at site {} {}{}", faults.empty() ? "" : "; ", quote(place.component),
                              quote(place.site), verdict,
                              log.empty() ? "" : fmt::format(" (it last printed: {})", log));
    }
    if (culprit_) return fail_leg(faults);
    Duration run_time{};
    for (std::size_t i = 0; i < layout_.size(); ++i) {
        around_.outposts[layout_[i].site].fetch(leg_.number, campaign.components[i], campaign.habits[i]);
        run_time = std::max(run_time, ends_[i].run_time);
    }
    if (!around_.archive.is_whole(leg_))
        fail(ErrorKind::unavailable, "its restart files are not as they were when its components ended");
    const double reached = around_.archive.progress_in(leg_.number, campaign);
    if (reached <= leg_.from) refuse("it started at {} and stopped at {}", leg_.from, reached);
    around_.archive.flush(leg_.number);
    leg_.state = LegState::saved;
    leg_.reached = reached;
    leg_.ended = leg_.started + run_time;
}

void LegRunner::abandon(std::string why) {
    tell_all("kill");
    fail_leg(std::move(why));
}

void LegRunner::fail_leg(std::string why) {
    around_.archive.discard(leg_);
    leg_.state = LegState::failed;
    leg_.ended = time_now();
    leg_.note = std::move(why);
}

}  // namespace htcgrid::workflow::campaign
