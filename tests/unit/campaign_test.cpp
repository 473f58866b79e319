// The layout and the strategy of a campaign.
#include <random>

#include "tests/support.hpp"
#include "workflow/campaign/strategy.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace htcgrid::workflow::campaign {
namespace {

/// Its curves need not fall, and its components may be barred from sites.
Model random_model(std::mt19937& random, int parts, int sites, unsigned most_processors) {
    const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
    Model model;
    for (int site = 0; site < sites; ++site) model.processors.push_back(up_to(most_processors));
    for (int i = 0; i < parts; ++i) {
        Model::Part& part = model.parts.emplace_back();
        const double work = up_to(1000);
        for (int size = up_to(2); part.paces.size() < 4; size += up_to(3))
            part.paces[size] = work / size + up_to(30);
        for (int site = 0; site < sites; ++site) {
            part.sites[site] = up_to(6) > 1;
            part.slowness.push_back(up_to(10) / 10.0 + 0.5);
        }
        if (i > 0) model.crossings.push_back({i, up_to(i) - 1, static_cast<double>(up_to(60))});
    }
    return model;
}

bool is_allowed(const Model& model, const Layout& layout) {
    std::vector<int> free = model.processors;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        free[layout[i].site] -= layout[i].processors;
        if (!model.parts[i].sites[layout[i].site] || !model.parts[i].paces.contains(layout[i].processors))
            return false;
    }
    return std::ranges::min(free) >= 0;
}

constexpr double never = 1e99;

double pace_by_brute_force(const Model& model, Layout layout = {}) {
    if (!is_allowed(model, layout)) return never;
    if (layout.size() == model.parts.size()) return pace_of(model, layout);
    double least = never;
    const Model::Part& part = model.parts[layout.size()];
    layout.emplace_back();
    for (int site = 0; site < std::ssize(model.processors); ++site) {
        for (const auto& [size, pace] : part.paces) {
            layout.back() = {site, size};
            least = std::min(least, pace_by_brute_force(model, layout));
        }
    }
    return least;
}

double pace_found(const Model& model, std::int64_t exact_up_to) {
    const std::optional<Layout> layout = best_layout(model, Sites{}.set(), exact_up_to);
    if (!layout) return never;
    BOOST_TEST(is_allowed(model, *layout));
    return pace_of(model, *layout);
}

/// One component, which is twice as quick at site 1 as at site 0. A change takes ten minutes.
struct TwoQueues {
    Campaign described = read_campaign(R"(goal = 1e6
        change = "10m"
        site = { a.processors = 4, b.processors = 8 }
        component.x = { program = "x", progress = "p", scaling = { 2 = "4s", 8 = "1s" }, sizes = "1,4,8,16" })",
                                       "file");
    Strategy strategy{described, model_of(described)};
    Standing now{
        .posts = {{true, 10h}, {true, 5h}}, .run = Standing::Run{{{0, 4}}, 1h, 10h}, .work_left = 1e6};

    bool stops() { return strategy.decide(now).stop; }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(campaigns, TwoQueues)

BOOST_AUTO_TEST_CASE(on_small_cases_the_layout_is_as_quick_as_brute_force_finds) {
    std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): it is to repeat
    int refused = 0;
    for (int round = 0; round < 400; ++round) {
        const Model model = random_model(random, 1 + round % 5, 1 + round % 3, 14);
        const double least = pace_by_brute_force(model);
        BOOST_TEST(pace_found(model, most_tried_exactly) == least);
        refused += least == never ? 1 : 0;
    }
    BOOST_TEST((refused > 20 && refused < 200));
}

BOOST_AUTO_TEST_CASE(annealing_repeats_and_comes_close_to_the_exact_search) {
    std::mt19937 random{2};  // NOLINT(bugprone-random-generator-seed): it is to repeat
    for (int round = 0; round < 20; ++round) {
        const Model model = random_model(random, 8, 4, 30);
        const double pace = pace_found(model, 0);
        BOOST_TEST(pace <= 1.05 * pace_found(model, most_tried_exactly));
        BOOST_TEST(pace == pace_found(model, 0));
    }
    BOOST_TEST(pace_found(random_model(random, 32, 16, 40), most_tried_exactly) < never);
}

BOOST_AUTO_TEST_CASE(a_curve_is_straight_on_logarithmic_axes_ideal_below_its_points_and_flat_above) {
    const std::map<int, double>& paces = strategy.model().parts.front().paces;
    for (const auto& [size, pace] : {std::pair{1, 8.0}, {4, 2.0}, {8, 1.0}, {16, 1.0}})
        BOOST_TEST(paces.at(size) == pace, boost::test_tools::tolerance(1e-9));
}

BOOST_AUTO_TEST_CASE(a_change_is_made_only_if_it_gains_more_than_it_costs) {
    BOOST_TEST(stops());
    now.last_change = 2h;
    BOOST_TEST(!stops());
    now.last_change = {};
    now.work_left = 2000;  // It has done 1,800 of those.
    BOOST_TEST(!stops());
    now.work_left = 1e6;
    now.posts[1].usable = 29min;  // Two changes would lose as much as 10 minutes there gain.
    BOOST_TEST(!stops());
    now.posts[1].usable = 35min;
    BOOST_TEST(stops());
    now.run = {{{0, 4}}, 1min, 10h};
    BOOST_TEST(!stops());
}

BOOST_AUTO_TEST_CASE(each_queue_has_one_job_and_with_no_allocation_it_waits) {
    now = {.posts = {{false}, {true}}};
    Moves moves = strategy.decide(now);
    BOOST_TEST((moves.submit == 0b01 && moves.release.none() && !moves.start));
    now.posts = {{true, 9min}, {true, 5h}};
    moves = strategy.decide(now);
    BOOST_TEST((moves.submit.none() && moves.release == 0b01));
    BOOST_TEST((moves.start && moves.start->layout == Layout{{1, 8}} && moves.start->length == 5h));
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
