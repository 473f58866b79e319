#include <algorithm>
#include <set>

#include <rapidcheck.h>

#include "launcher/dispatcher/matcher.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/spans.hpp"
#include "tests/support.hpp"

using namespace htcgrid;

namespace {

template <class Property>
bool holds(Property property) {
    ::setenv("RC_PARAMS", "seed=1 max_success=300", 0);
    return rc::check(property);
}

int between(int least, int most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

IndexRange some_range() {
    const int first = between(0, 200);
    return {first, first + between(0, 30), between(1, 7)};
}

std::vector<TaskIndex> members(std::span<const IndexRange> ranges) {
    std::vector<TaskIndex> all;
    for (const auto& [first, last, step] : ranges) {
        for (TaskIndex index = first; index <= last; index += step) all.push_back(index);
    }
    return all;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(properties)

BOOST_AUTO_TEST_CASE(an_array_keeps_its_members_and_ends_up_in_order) {
    BOOST_TEST(holds([] {
        JobDescription job;
        for (int count = between(1, 5); count > 0; --count) job.array.push_back(some_range());
        std::vector<TaskIndex> expected = members(job.array);
        std::ranges::sort(expected);
        if (std::ranges::adjacent_find(expected) != expected.end()) {
            RC_ASSERT_THROWS_AS(static_cast<void>(indices_of(job)), Error);
        } else {
            RC_ASSERT(members(indices_of(job)) == expected);
        }
    }));
}

BOOST_AUTO_TEST_CASE(clipping_keeps_exactly_the_members_between) {
    BOOST_TEST(holds([] {
        const std::vector whole{some_range()};
        const int from = whole[0].first + between(-5, 35);
        const int to = whole[0].first + between(-5, 35);
        std::vector<TaskIndex> expected = members(whole);
        std::erase_if(expected, [&](TaskIndex index) { return index < from || index > to; });
        const auto part = clip(whole[0], from, to);
        RC_ASSERT((part ? members({&*part, 1}) : std::vector<TaskIndex>{}) == expected);
    }));
}

BOOST_AUTO_TEST_CASE(coalescing_changes_no_task) {
    BOOST_TEST(holds([] {
        std::vector<TaskSpan> spans;
        std::map<TaskIndex, int> before;
        for (int index = 40; index > 0; index -= between(1, 2)) {
            spans.push_back({JobId{1}, only(index), {.attempts = before[index] = between(1, 2)}});
        }
        coalesce(spans, [](const TaskSpan&) { return true; });
        std::map<TaskIndex, int> after;
        for (const TaskSpan& span : spans) {
            for (const TaskIndex index : members({&span.indices, 1})) after[index] = span.lifecycle.attempts;
        }
        RC_ASSERT(after == before);
    }));
}

BOOST_AUTO_TEST_CASE(any_bytes_survive_json) {
    BOOST_TEST(holds([](const std::vector<std::string>& arguments, const std::string& value) {
        const JobDescription job{.command = arguments, .environment = {{"A", value}}};
        const std::string text = api::to_json(job);
        const auto copy = api::parse_request<JobDescription>(text);
        RC_ASSERT(is_utf8(text));
        RC_ASSERT(copy.command == arguments);
        RC_ASSERT(copy.environment == job.environment);
    }));
}

BOOST_AUTO_TEST_CASE(frames_survive_being_cut_anywhere) {
    BOOST_TEST(holds([](const std::vector<std::string>& messages) {
        std::string stream;
        for (const std::string& message : messages) net::append_frame(stream, message);
        net::FrameReader reader;
        std::vector<std::string> received;
        const std::size_t size = between(1, 50);
        for (std::size_t at = 0; at < stream.size(); at += size) {
            reader.append(stream.substr(at, size));
            while (const auto message = reader.next()) received.emplace_back(*message);
        }
        RC_ASSERT(received == messages);
    }));
}

BOOST_AUTO_TEST_CASE(long_tasks_never_overfill_a_node_or_exceed_their_supply) {
    BOOST_TEST(holds([] {
        std::vector<dispatcher::AvailableLauncher> takers(between(1, 4));
        for (auto& launcher : takers) {
            launcher = {.offer = {.node = {between(1, 8), between(0, 8),
                                           Amounts{"gpus=" + std::to_string(between(0, 2))}}},
                        .prefetch = between(0, 9)};
        }
        std::vector<store::RunnableJob> jobs(between(1, 6));
        for (auto& job : jobs) {
            job = {.demand = {.owner = std::to_string(between(1, 2)),
                              .resources = {.cpus = between(1, 4),
                                            .memory = between(0, 3),
                                            .gpus = between(0, 5) / 5.0}},
                   .priority = between(0, 2),
                   .available = between(1, 9)};
        }
        for (const auto& [job, launcher, is_wary, is_expedited] : dispatcher::match(jobs, takers, {})) {
            auto& [offer, used, prefetch, avoided, devices, refused_owners] = takers[launcher];
            const ResourceSet size = footprint(jobs[job].demand.resources, offer.node);
            RC_ASSERT(!shortage(size, offer.node, used, devices));
            used += size;
            devices.take(size, offer.node);
            --jobs[job].available;
            RC_ASSERT(jobs[job].available >= 0);
        }
    }));
}

BOOST_AUTO_TEST_SUITE_END()
