#include "libhtcgrid/store/task_groups.hpp"

#include <array>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/scheduler_options.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "schemas/submit.sql.hpp"
#include "schemas/task_groups.sql.hpp"

namespace htcgrid::store {
namespace {

int highest_group_number(db::Connection& connection, JobId job) {
    return connection.run(sql::count_task_groups, job).front().next<int>();
}

int next_group_number(int highest) {
    if (highest < limits::task_groups) return highest + 1;
    fail(ErrorKind::too_large,
         "the limit is {} groups of tasks with different requests or priorities in one job",
         with_commas(limits::task_groups));
}

/// Returns the queue for tasks that have waited in that one, once they are changed.
std::int64_t queue_after(db::Connection& connection, const RunnableQueue& before, const TaskSpec& changes) {
    if (!changes.qos.empty() || !changes.constraint.empty() || !changes.reservation.empty())
        refuse("a QOS, constraint or reservation cannot be changed", Remedy{"submit the job again"});
    if (is_absent(changes.resources) && !changes.site && !changes.container) return before.id;
    const Demand& demand = before.demand;
    const auto options = SchedulerOptions::from_text(demand.scheduler_options);
    JobDescription stand_in{.command = {"unchanged"},
                            .project = demand.project,
                            .site = changes.site.value_or(demand.site),
                            .own_allocation = demand.placement != Placement::packed,
                            .container = changes.container,
                            .qos = options.qos,
                            .constraint = options.constraint,
                            .reservation = options.reservation};
    Resources asked = demand.resources;
    asked.named.merge(demand.pools.as_numbers());
    stand_in.resources = overlay(asked, changes.resources);
    TaskResources layout = changes.resources;
    layout.memory.reset();
    layout.time.reset();
    if (stand_in.own_allocation ? !is_absent(layout) : stand_in.resources.nodes > 1)
        refuse("the nodes and cores of a job with an allocation of its own cannot be changed",
               Remedy{"submit the job again"});
    Admitted admitted = admit_job(connection, demand.owner, stand_in);
    add_own_queues(connection, admitted);
    return admitted.groups.front().queue.value_or(before.id);
}

}  // namespace

void ensure_task_groups(Ledger& ledger, JobId job) {
    if (std::exchange(ledger.edit(job).has_task_groups, true)) return;
    ledger.connection().run(sql::give_job_a_task_group, job);
}

std::vector<int> groups_for_new_tasks(Ledger& ledger, JobId job, const Admitted& admitted,
                                      std::map<std::string, std::optional<int>> throttles) {
    using GroupKey = std::tuple<std::optional<std::int64_t>, int, std::optional<int>>;
    const auto key_of_group = [&](const AdmittedGroup& one) {
        return GroupKey{one.queue, one.group.priority, throttles[one.group.throttle]};
    };
    if (const JobRow& row = *ledger.find(job);
        !row.has_task_groups && admitted.groups.size() == 1 &&
        key_of_group(admitted.groups.front()) == GroupKey{row.queue, row.priority, {}})
        return {0};
    ensure_task_groups(ledger, job);
    db::Connection& connection = ledger.connection();
    std::map<GroupKey, int> known;
    for (db::Row row : connection.run(sql::read_task_groups, job)) {
        const int number = row.next<int>();
        GroupKey key;
        row.read(std::get<0>(key), std::get<1>(key), std::get<2>(key));
        known[key] = number;
    }
    std::vector<int> numbers;
    int highest = highest_group_number(connection, job);
    for (const AdmittedGroup& one : admitted.groups) {
        const auto [entry, is_new] = known.try_emplace(key_of_group(one));
        if (is_new) {
            entry->second = highest = next_group_number(highest);
            const auto& [queue, priority, throttle] = entry->first;
            connection.send(sql::add_task_groups, job, db::column(std::array{highest}),
                            db::column(std::array{queue}), db::column(std::array{priority}),
                            db::column(std::array{throttle}));
        }
        numbers.push_back(entry->second);
    }
    return numbers;
}

int revised_group(Ledger& ledger, const TaskGroupId& group, const Revision& change) {
    db::Connection& connection = ledger.connection();
    const std::string key = digest_with_secret(fmt::format("revision {} {}", group.number, encode(change)));
    if (const db::Rows known = connection.run(sql::find_revised_group, group.job, key); !known.empty())
        return known.front().next<int>();
    const db::Rows rows = connection.run(sql::read_task_group, group.job, group.number);
    if (rows.empty())
        fail(ErrorKind::conflict, "job {} has no task group {}", number(group.job), group.number);
    db::Row row = rows.front();
    const RunnableQueue queue = read_queue(row);
    int priority = 0;
    std::optional<int> throttle;
    std::string earlier;
    row.read(priority, throttle, earlier);
    const Revision merged =
        merge(decode_revision(earlier.empty() ? "" : open_bytes(earlier, "the job's changes")), change);
    const int added = next_group_number(highest_group_number(connection, group.job));
    connection.run(sql::add_revised_group, group.job, added, queue_after(connection, queue, change.changes),
                   change.changes.priority.value_or(priority), throttle,
                   db::bytea(seal_bytes(encode(merged))), key);
    ledger.edit(group.job).has_revisions = true;
    return added;
}

}  // namespace htcgrid::store
