// Predictions, catalogues, and the layout of coupled jobs.
#include <random>

#include "cli/display/terminal.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/forecast.hpp"
#include "tests/support.hpp"
#include "workflow/coupled/placement.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

SiteInfo site_of_nodes(const std::string& name, int nodes, const std::string& ssh = "") {
    return controller::resolve_site(
        {.name = name, .scheduler = Scheduler::slurm, .cores = 1, .max_nodes = nodes, .ssh = ssh}, {});
}

/// `chosen` has each component's site.
std::optional<std::int64_t> rate_between(const workflow::CoupledJob& job, std::span<const SiteInfo> sites,
                                         const std::map<std::string, const SiteInfo*>& chosen) {
    for (const SiteInfo& site : sites) {
        int nodes = 0;
        for (const workflow::Component& one : job.components)
            nodes += chosen.at(one.name) == &site ? one.processes : 0;
        if (nodes > site.max_nodes) return std::nullopt;
    }
    std::int64_t rate = 0;
    for (const workflow::Connection& one : job.connections)
        rate += chosen.at(one.between[0]) == chosen.at(one.between[1]) ? 0 : one.rate;
    return rate;
}

std::optional<std::int64_t> least_rate_of_all(const workflow::CoupledJob& job,
                                              std::span<const SiteInfo> sites,
                                              std::map<std::string, const SiteInfo*> chosen = {}) {
    if (chosen.size() == job.components.size()) return rate_between(job, sites, chosen);
    const std::string next = job.components[chosen.size()].name;
    std::optional<std::int64_t> least;
    for (const SiteInfo& site : sites) {
        chosen[next] = &site;
        if (const auto rate = least_rate_of_all(job, sites, chosen); rate && (!least || rate < least))
            least = rate;
    }
    return least;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(many_sites)

BOOST_AUTO_TEST_CASE(a_wait_is_predicted_from_recent_partitions_of_a_like_size) {
    const auto minutes = [](const std::vector<QueueWait>& waits, int nodes) {
        return predict_wait(waits, nodes, 1h) / 1min;
    };
    const std::vector<QueueWait> by_size{{1, 1h, 1min, 0h, true}, {64, 1h, 100min, 0h, true}};
    BOOST_TEST(minutes(by_size, 1) < 5);
    BOOST_TEST(minutes(by_size, 64) > 90);
    BOOST_TEST(minutes({{1, 1h, 100min, 240h, true}, {1, 1h, 1min, 0h, true}}, 1) < 5);
    BOOST_TEST(minutes({{1, 1h, 100min, 24'000h, true}}, 1) < 5);
    BOOST_TEST(minutes(std::vector<QueueWait>(100, {1, 1h, 100min, 60 * 24h, true}), 1) < 10);
    // One that was withdrawn early is no sign of a short queue.
    BOOST_TEST(minutes({{1, 1h, 100min, 0h, true}, {1, 1h, 1min, 0h, false}}, 1) > 90);
    BOOST_TEST(minutes({{1, 1h, 100min, 0h, false}}, 1) > 100);
}

BOOST_AUTO_TEST_CASE(a_remote_site_gets_only_jobs_that_name_it_or_need_none_of_our_files) {
    const std::vector sites{site_of_nodes("far", 1, "host"), site_of_nodes("near", 1)};
    BOOST_TEST(sites_for({.command = {"x"}}, sites).empty());
    BOOST_TEST(obstacle({}, offer_at(sites[0], {})).has_value());
    BOOST_TEST(sites_for({.command = {"x"}, .outputs = {"y"}}, sites) == "far,near");
    JobDescription writes_here{.command = {"x"}, .outputs = {"y"}};
    writes_here.stdout_path = "/home/ann/log";
    BOOST_TEST(sites_for(writes_here, sites).empty());
    BOOST_TEST(sites_for({.command = {"x"}, .site = "near, far,near"}, sites) == "far,near");
    BOOST_TEST(!names_site("farther,near", "far"));
    CHECK_REFUSES(sites_for({.site = "far,"}, sites), "there is no site ''");
}

BOOST_AUTO_TEST_CASE(versions_are_compared_by_their_numbers) {
    SiteDefinition definition;
    for (const char* const entry : {"p@2.9=a", "p@2.10.1=b", "p@20=c", "q=d"})
        put_program(definition.programs, parse_installed_program(entry));
    const SiteInfo site{.definition = definition};
    std::string paths;
    for (const char* const wanted : {"p", "p@2", "p@2.9", "p@2.1", "p@2.10+", "p@21+", "Q", "q@1"}) {
        const InstalledProgram* const found = find_installed_program(site, wanted);
        paths += found == nullptr ? "-" : found->path;
    }
    BOOST_TEST(paths == "cba-c-d-");
}

BOOST_AUTO_TEST_CASE(a_layout_sends_as_little_between_sites_as_brute_force_finds) {
    std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): it is to repeat
    const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
    int refused = 0;
    for (int round = 0; round < 60; ++round) {
        const std::vector sites{site_of_nodes("a", up_to(8)), site_of_nodes("b", up_to(8)),
                                site_of_nodes("c", up_to(8))};
        workflow::CoupledJob job;
        for (const char* const name : {"v", "w", "x", "y", "z"}) {
            for (const workflow::Component& other : job.components)
                job.connections.push_back({"", {name, other.name}, up_to(1000)});
            job.components.push_back(
                {.name = name, .program = "/p", .processes = up_to(3), .start = workflow::StartMethod::mpi});
        }
        const auto least = least_rate_of_all(job, sites);
        if (!least) {
            ++refused;
            CHECK_REFUSES(workflow::place_components(job, sites), " nodes");
            continue;
        }
        std::map<std::string, const SiteInfo*> chosen;
        for (const workflow::ComponentPlacement& placement : workflow::place_components(job, sites))
            chosen.emplace(job.components[chosen.size()].name, placement.site);
        BOOST_TEST((rate_between(job, sites, chosen) == least));
    }
    BOOST_TEST((refused > 0 && refused < 30));
}

BOOST_AUTO_TEST_CASE(a_begin_time_is_the_next_such_moment) {
    const Timestamp noon = std::chrono::sys_days{2030y / 1 / 31} + 12h;
    BOOST_TEST(format_utc(cli::parse_future_time("+90m", noon)) == "2030-01-31T13:30:00Z");
    BOOST_TEST(format_utc(cli::parse_future_time("18:00Z", noon)) == "2030-01-31T18:00:00Z");
    BOOST_TEST(format_utc(cli::parse_future_time("11:59:30Z", noon)) == "2030-02-01T11:59:30Z");
    BOOST_TEST(format_utc(cli::parse_future_time("2030-03-01 06:00Z", noon)) == "2030-03-01T06:00:00Z");
    for (const char* const text : {"2030-02-30T06:00", "25:00", "2h", ""})
        CHECK_REFUSES(cli::parse_future_time(text, noon), "is not a time");
}

BOOST_AUTO_TEST_SUITE_END()
