#include "libhtcgrid/model/task_spec.hpp"

#include <boost/pfr/tuple_size.hpp>

#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/task_groups.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

/// Gives every member a value that is not its default. It does not compile if a struct has a member that
/// task_fields.hpp lacks.
template <class T>
void fill_members(T& value) {
    if constexpr (std::same_as<T, std::string>) {
        value = "text";
    } else if constexpr (Optional<T>) {
        fill_members(value.emplace());
    } else if constexpr (Vector<T>) {
        fill_members(value.emplace_back());
    } else if constexpr (Map<T>) {
        fill_members(value["name"]);
    } else if constexpr (std::same_as<T, Duration> || std::same_as<T, Timestamp>) {
        value += 3s;
    } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
        value = static_cast<T>(value == T{} ? 1 : 0);
    } else {
        static_assert(boost::pfr::tuple_size_v<T> == boost::mp11::mp_size<Members<T>>::value,
                      "a member is missing from its list in task_fields.hpp");
        for_each_field(value, [](const char*, auto& member) { fill_members(member); });
    }
}

template <class T>
T filled() {
    T value;
    fill_members(value);
    return value;
}

/// Returns the names of the members that have no value.
std::string absent_members(const TaskSpec& task) {
    std::string names;
    for_each_field(task, [&](const char* name, const auto& member) {
        if (is_absent(member)) names += name + " "s;
    });
    return names;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(task_specs)

BOOST_AUTO_TEST_CASE(every_member_survives_json_the_store_and_the_overlay) {
    const auto sent = filled<JobDescription>();
    const auto received = api::parse_request<JobDescription>(api::to_json(sent));
    BOOST_TEST(api::to_json(received) == api::to_json(sent));
    const TaskSpec at_launcher = combine({}, decode_task_spec(encode(received.tasks.at(0))));
    BOOST_TEST(absent_members(overlay(TaskSpec{}, received.tasks.at(0))) == "");
    BOOST_TEST(encode(at_launcher) == encode(combine({}, filled<TaskSpec>())));
    const auto addition = filled<NewTasks>();
    BOOST_TEST(api::to_json(api::parse_request<NewTasks>(api::to_json(addition))) == api::to_json(addition));
}

BOOST_AUTO_TEST_CASE(every_option_that_a_job_shares_with_a_task_becomes_a_default) {
    auto job = filled<JobDescription>();
    job.inputs.front().task.reset();
    const TaskSpec defaults = defaults_of(job);
    std::string lost;
    for_each_common_member<TaskSpec, JobDescription>([&](auto member, auto, const char* name) {
        if (is_absent(defaults.*member)) lost += name + " "s;
    });
    // A job's name and parents are its own.
    BOOST_TEST(lost == "name after ");
}

BOOST_AUTO_TEST_CASE(a_task_overrides_its_job_member_by_member) {
    const JobDescription job{.command = {"run", "{}"},
                             .array = {{1, 9}},
                             .resources = {.cpus = 4, .memory = 100, .named = {{"fpga", 1}, {"solver", 2}}},
                             .environment = {{"A", "1"}},
                             .stdout_path = "out.{}"};
    const SharedSpec shared = shared_spec_of(job);
    const ResolvedTask plain = resolve(shared, {}, {.index = 7});
    BOOST_TEST((plain.spec.command == std::vector{"run"s, "7"s}));
    BOOST_TEST(plain.spec.stdout_path.value_or("") == "out.7");

    const TaskSpec own{.command = {"echo", "{}"}, .resources = {.memory = 5, .named = {{"solver", 0}}}};
    const ResolvedTask other = resolve(shared, own, {.index = 8});
    BOOST_TEST((other.spec.command == own.command));
    BOOST_TEST((overlay(Resources{}, other.spec.resources) ==
                Resources{.cpus = 4, .memory = 5, .named = {{"fpga", 1}}}));
}

BOOST_AUTO_TEST_CASE(the_difference_of_two_requests_leads_from_one_to_the_other) {
    const Resources from{.cpus = 2, .gpus = 0.5, .named = {{"a", 1}, {"b", 2}}};
    const Resources to{.memory = 9, .named = {{"b", 2}, {"c", 3}}};
    BOOST_TEST((overlay(from, difference(from, to)) == to));
    BOOST_TEST(is_absent(difference(to, to)));
}

BOOST_AUTO_TEST_CASE(tasks_with_the_same_request_share_a_group_wherever_they_stand) {
    const TaskSpec small;
    const TaskSpec large{.resources = {.cpus = 8}};
    const Grouping grouping = group_tasks({.tasks = {small, large, small, large, {.priority = 3}}});
    BOOST_TEST((grouping.group_of == std::vector<std::size_t>{0, 1, 0, 1, 2}));
    BOOST_TEST(grouping.groups.at(1).size == 2);
}

BOOST_AUTO_TEST_CASE(many_different_requests_make_few_groups_that_each_hold_their_largest) {
    JobDescription job;
    for (std::int64_t memory = 1024; memory < 4096; ++memory)
        job.tasks.push_back({.resources = {.memory = memory}});
    const Grouping grouping = group_tasks(job);
    BOOST_TEST(grouping.groups.size() == 2U);
    BOOST_TEST(grouping.groups.at(0).resources.memory == 2047);
    BOOST_TEST(grouping.groups.at(1).resources.memory == 4095);
}

BOOST_AUTO_TEST_SUITE_END()
