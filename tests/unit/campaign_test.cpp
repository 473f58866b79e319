// The layout and the strategy of a campaign.
#include <random>

#include "tests/support.hpp"
#include "workflow/campaign/strategy.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace htcgrid::workflow::campaign {
namespace {

/// Its curves need not fall, and its components may be barred from sites.
PerformanceModel random_model(std::mt19937& random, int components, int sites, unsigned most_processors) {
    const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
    PerformanceModel model;
    for (int site = 0; site < sites; ++site) model.processors.push_back(up_to(most_processors));
    for (int i = 0; i < components; ++i) {
        PerformanceModel::ComponentModel& component = model.components.emplace_back();
        const double work = up_to(1000);
        for (int size = up_to(2); component.unit_times.size() < 4; size += up_to(3))
            component.unit_times[size] = work / size + up_to(30);
        for (int site = 0; site < sites; ++site) {
            component.sites[site] = up_to(6) > 1;
            component.slowness.push_back(up_to(10) / 10.0 + 0.5);
        }
        if (i > 0) model.links.push_back({i, up_to(i) - 1, static_cast<double>(up_to(60))});
    }
    return model;
}

bool is_allowed(const PerformanceModel& model, const Layout& layout) {
    std::vector<int> free = model.processors;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        free[layout[i].site] -= layout[i].processors;
        if (!model.components[i].sites[layout[i].site] ||
            !model.components[i].unit_times.contains(layout[i].processors))
            return false;
    }
    return std::ranges::min(free) >= 0;
}

constexpr double never = 1e99;

double pace_by_brute_force(const PerformanceModel& model, Layout layout = {}) {
    if (!is_allowed(model, layout)) return never;
    if (layout.size() == model.components.size()) return unit_time_of(model, layout);
    double least = never;
    const PerformanceModel::ComponentModel& component = model.components[layout.size()];
    layout.emplace_back();
    for (int site = 0; site < std::ssize(model.processors); ++site) {
        for (const auto& [size, unit_time] : component.unit_times) {
            layout.back() = {site, size};
            least = std::min(least, pace_by_brute_force(model, layout));
        }
    }
    return least;
}

double pace_found(const PerformanceModel& model, std::int64_t exact_up_to) {
    const std::optional<Layout> layout = best_layout(model, Sites{}.set(), exact_up_to);
    if (!layout) return never;
    BOOST_TEST(is_allowed(model, *layout));
    return unit_time_of(model, *layout);
}

/// One component, which is twice as quick at site 1 as at site 0. A change takes ten minutes.
struct TwoQueues {
    Campaign described = read_campaign(R"(goal = 1e6
        change = "10m"
        site = { a.processors = 4, b.processors = 8 }
        component.x = { program = "x", progress = "p", scaling = { 2 = "4s", 8 = "1s" }, sizes = "1,4,8,16" })",
                                       "file");
    Strategy strategy{described, model_of(described)};
    CampaignSnapshot now{.queues = {{true, 10h}, {true, 5h}},
                         .run = CampaignSnapshot::Run{{{0, 4}}, 1h, 10h},
                         .work_left = 1e6};

    bool stops() { return strategy.decide(now).stop; }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(campaigns, TwoQueues)

BOOST_AUTO_TEST_CASE(on_small_cases_the_layout_is_as_quick_as_brute_force_finds) {
    std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): it is to repeat
    int refused = 0;
    for (int round = 0; round < 400; ++round) {
        const PerformanceModel model = random_model(random, 1 + round % 5, 1 + round % 3, 14);
        const double least = pace_by_brute_force(model);
        BOOST_TEST(pace_found(model, max_exhaustive_layouts) == least);
        refused += least == never ? 1 : 0;
    }
    BOOST_TEST((refused > 20 && refused < 200));
}

BOOST_AUTO_TEST_CASE(annealing_repeats_and_comes_close_to_the_exact_search) {
    std::mt19937 random{2};  // NOLINT(bugprone-random-generator-seed): it is to repeat
    for (int round = 0; round < 20; ++round) {
        const PerformanceModel model = random_model(random, 8, 4, 30);
        const double unit_time = pace_found(model, 0);
        BOOST_TEST(unit_time <= 1.05 * pace_found(model, max_exhaustive_layouts));
        BOOST_TEST(unit_time == pace_found(model, 0));
    }
    BOOST_TEST(pace_found(random_model(random, 32, 16, 40), max_exhaustive_layouts) < never);
}

BOOST_AUTO_TEST_CASE(a_curve_is_straight_on_logarithmic_axes_ideal_below_its_points_and_flat_above) {
    const std::map<int, double>& unit_times = strategy.model().components.front().unit_times;
    for (const auto& [size, unit_time] : {std::pair{1, 8.0}, {4, 2.0}, {8, 1.0}, {16, 1.0}})
        BOOST_TEST(unit_times.at(size) == unit_time, boost::test_tools::tolerance(1e-9));
}

BOOST_AUTO_TEST_CASE(a_change_is_made_only_if_it_gains_more_than_it_costs) {
    BOOST_TEST(stops());
    now.last_change = 2h;
    BOOST_TEST(!stops());
    now.last_change = {};
    now.work_left = 2000;  // It has done 1,800 of those.
    BOOST_TEST(!stops());
    now.work_left = 1e6;
    now.queues[1].usable = 29min;  // Two changes would lose as much as 10 minutes there gain.
    BOOST_TEST(!stops());
    now.queues[1].usable = 35min;
    BOOST_TEST(stops());
    now.run = {{{0, 4}}, 1min, 10h};
    BOOST_TEST(!stops());
}

BOOST_AUTO_TEST_CASE(each_queue_has_one_job_and_with_no_allocation_it_waits) {
    now = {.queues = {{false}, {true}}};
    Decision decision = strategy.decide(now);
    BOOST_TEST((decision.submit == 0b01 && decision.release.none() && !decision.start));
    now.queues = {{true, 9min}, {true, 5h}};
    decision = strategy.decide(now);
    BOOST_TEST((decision.submit.none() && decision.release == 0b01));
    BOOST_TEST((decision.start && decision.start->layout == Layout{{1, 8}} && decision.start->length == 5h));
    now.run = {{{0, 4}}, 1h, 0s};
    BOOST_TEST(strategy.decide(now).release.none());
}

BOOST_AUTO_TEST_CASE(a_site_that_proves_slow_is_left) {
    strategy.learn_from({{0, 4}}, 3600, 10h);  // Five times as slow as the file says,
    BOOST_TEST(stops());
    strategy.learn_from({{1, 8}}, 1800, 10h);  // and this one twenty times.
    BOOST_TEST(!stops());
    BOOST_TEST((strategy.best(0b11) == Layout{{0, 4}}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace htcgrid::workflow::campaign
