#include "libhtcgrid/store/submit.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/add_tasks.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/keys.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/parents.hpp"
#include "libhtcgrid/store/resume.hpp"
#include "libhtcgrid/store/shares.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/mail.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

/// Returns the name under which run times are remembered. It is empty for a list of commands, and for a shell
/// command, whose first program says little about its run time.
std::string program_of(const JobDescription& job) {
    constexpr std::size_t longest = 60;
    if (job.command.empty()) return "";
    return printable(std::filesystem::path{job.command.front()}.filename().native().substr(0, longest));
}

std::string name_of_job(const JobDescription& job) {
    if (!job.name.empty()) return job.name;
    if (const auto commands = simple_commands(job.shell); !commands.empty())
        return program_of({.command = commands.front().words});
    if (!job.command.empty()) return program_of(job);
    return job.commands.empty() ? "tasks" : "commands";
}

/// A job's own row can stand for one group, if that has the job's priority and no throttle, and keeps its
/// tasks.
bool needs_task_groups(const JobDescription& job, const Admitted& admitted) {
    return admitted.groups.size() > 1 || !job.throttles.empty() || features_of(job).may_grow ||
           admitted.groups.front().group.priority != job.priority;
}

/// Numbers the groups and the throttles from 1.
std::vector<int> add_task_groups(db::Connection& connection, JobId id, const JobDescription& job,
                                 std::span<const AdmittedGroup> groups) {
    std::map<std::string, std::optional<int>> throttle_numbers;
    for (int number = 0; const auto& throttle : job.throttles) throttle_numbers[throttle.first] = ++number;
    std::vector<int> numbers(groups.size());
    std::iota(numbers.begin(), numbers.end(), 1);
    connection.send(sql::add_throttles, id,
                    db::bytea_column(std::views::keys(job.throttles), std::identity{}),
                    db::column(std::views::values(job.throttles)));
    connection.send(
        sql::add_task_groups, id, db::column(numbers), db::column(groups, &AdmittedGroup::queue),
        db::column(groups, [](const AdmittedGroup& one) { return one.group.priority; }),
        db::column(groups, [&](const AdmittedGroup& one) { return throttle_numbers[one.group.throttle]; }));
    return numbers;
}

void add_gang_of_tasks(db::Connection& connection, JobId id, const JobDescription& job,
                       const Admitted& admitted) {
    std::vector<GangMember> members;
    for (TaskIndex index = 0; const TaskSpec& task : job.tasks) {
        const Demand& demand = admitted.groups[admitted.group_of[index]].demand;
        members.push_back({demand, id, ++index, task.name,
                           task.processes.value_or(demand.resources.nodes * demand.resources.cpus)});
    }
    add_gang(connection, job.gang.value_or(GangOptions{}), members);
}

/// A child job is part of work that has been accepted, so it is never refused. Limits make its tasks wait.
void check_new_job(db::Connection& connection, const Admitted& admitted) {
    const Demand& demand = admitted.largest().demand;
    const std::vector<std::string> groups = note_groups(connection, demand.owner);
    const GatewayPolicy& policy = admitted.policy;
    if (policy.closed_message)
        fail(ErrorKind::conflict, "{}: try again later", describe_closure(*policy.closed_message));
    if (!policy.has_shares) return;
    check_project(connection, demand, groups);
    check_limits(connection, admitted);
}

std::string describe_submission(const JobDescription& job, const JobRow& row, const JobOrigin& origin) {
    const std::string text =
        fmt::format("{}, with {}", name_of_job(job), count_of(row.counts.total(), "task"));
    return origin.parent ? fmt::format("{}, for {}", text, describe(*origin.parent)) : text;
}

/// Returns nothing if the job's key is taken.
std::optional<JobId> create_job(Ledger& ledger, const JobDescription& job, const Admitted& admitted,
                                const SubmitSettings& settings, const JobOrigin& origin) {
    const TaskFeatures features = features_of(job);
    JobRow row{
        .owner = admitted.largest().demand.owner,
        .has_task_groups = needs_task_groups(job, admitted),
        .final_index = job.final_task,
        .has_mail = !job.mail.empty(),
        .inserted_as_ready = size_of(indices_of(job)),
    };
    if (job.open) row.openness = job.hold ? Openness::held : Openness::open;
    if (!stage_tasks(job).empty()) row.last_own_index = indices_of(job).back().last;
    if (origin.parent)
        std::tie(row.parent_job, row.parent_index) = std::pair{origin.parent->job, origin.parent->index};
    const int max_losses = job.gang ? 0 : settings.max_losses;  // A gang's member must not start again alone.
    const EncodedSharedSpec spec = stored_form(admitted_shared_spec(job, admitted));
    const db::Rows added = ledger.connection().run(
        sql::add_job, row.owner, name_of_job(job), job.key.empty() ? std::nullopt : std::optional{job.key},
        origin.fingerprint, admitted.largest().queue, job.priority, job.max_failures, job.max_running,
        max_losses, row.last_own_index, row.final_index, row.parent_job, row.parent_index, job.race,
        features.has_own_programs ? "" : program_of(job),
        job.submitted_by ? std::optional{job.submitted_by->job} : std::nullopt,
        job.submitted_by.value_or(Target{}).index, features.has_details, row.has_task_groups,
        features.has_retries, features.is_workflow, db::bytea(spec.options), db::bytea(spec.secrets),
        db::bytea(stored_sources(job)), job.run_once, !job.parameters.empty(), row.has_mail,
        printable(ledger.requester().subject), job.part_of, row.inserted_as_ready);
    if (added.empty()) return std::nullopt;
    row.id = added.front().next<JobId>();
    if (const AdmittedGroup& group = admitted.largest(); group.is_rounded)
        ledger.connection().send(sql::set_asked_request, row.id, group.demand.resources.memory,
                                 group.demand.resources.time);
    if (row.has_mail) ledger.connection().send(sql::add_mail, row.id, job.mail);
    ledger.adopt(row);
    ledger.touch(row.id);
    return row.id;
}

}  // namespace

std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job, Admitted admitted,
                             const SubmitSettings& settings, const JobOrigin& origin) {
    db::Connection& connection = ledger.connection();
    if (!origin.parent) check_new_job(connection, admitted);
    check_quota(connection, admitted.largest().demand.owner, job, settings.max_queued_tasks,
                origin.parent.has_value());
    add_own_queues(connection, admitted);
    const std::optional<JobId> id = create_job(ledger, job, admitted, settings, origin);
    if (!id) return std::nullopt;
    TaskPlacement place{.job = *id, .group_numbers = {0}};
    if (ledger.find(*id)->has_task_groups)
        place.group_numbers = add_task_groups(connection, *id, job, admitted.groups);
    if (job.gang) add_gang_of_tasks(connection, *id, job, admitted);
    describe_tasks(ledger, place, job, admitted);
    if (job.resume) copy_results(ledger, *id, *job.resume, origin.reused);
    std::ranges::transform(origin.reused, std::back_inserter(place.reused), &ReusedResult::index);
    // Parents are locked last, since their results wait meanwhile.
    add_parents(ledger, job, place);
    add_tasks(ledger, place, job, admitted);
    const JobRow& row = *ledger.find(*id);
    ledger.audit({AuditAction::submit, id, row.owner, describe_submission(job, row, origin)});
    return id;
}

void keep_in_allocation(db::Connection& connection, const std::string& owner, JobDescription& job) {
    if (!job.submitted_by || !job.site.empty()) return;
    for (db::Row row :
         connection.run(sql::read_site_of_job, job.submitted_by.value_or(Target{}).job, owner)) {
        if (auto site = row.next<std::string>(); is_command_site(site)) job.site = std::move(site);
    }
}

api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const SubmitSettings& settings, const std::function<void(JobId)>& on_created) {
    validate(job);
    db::Connection& connection = database.connection();
    const std::string fingerprint = fingerprint_of(job);
    if (const auto earlier = find_by_key(connection, owner, job, fingerprint)) return {.id = *earlier};
    const Admitted admitted = admit_job(connection, owner, job);
    JobOrigin origin{fingerprint};
    if (job.resume) origin.reused = find_reusable_results(connection, owner, job, *job.resume);
    std::optional<JobId> created;
    database.change([&](Ledger& ledger) {
        created = add_job(ledger, job, admitted, settings, origin);
        if (created && on_created) on_created(*created);
    });
    if (created) return {.id = *created, .created = true, .reused = std::ssize(origin.reused)};
    if (const auto twin = find_by_key(connection, owner, job, fingerprint)) return {.id = *twin};
    fail(ErrorKind::unavailable, "the job with key {} was being purged", quote(job.key),
         Remedy{"submit it again"});
}

JobId submit_trial(Database& database, const std::string& owner, const api::TrialRequest& request,
                   const SubmitSettings& settings) {
    const SiteInfo site = read_batch_site(database.connection(), request.site);
    if (!site.is_checked && site.problem)
        fail(ErrorKind::conflict, "site {} cannot be used: {}", quote(site.name), *site.problem);
    const JobDescription job{.command = {"/bin/sh", "-c", "id -un"},
                             .name = "site test",
                             .project = request.project,
                             .site = site.name};
    validate(job);
    // Only one test may run at a time, since tests are exempt from a site's limits.
    for (const JobId earlier :
         database.connection().run(sql::find_trials, owner, job.site).first_column<JobId>())
        act(database, owner, {earlier}, Action::cancel);
    Admitted admitted{.policy = read_policy(database.connection())};
    admitted.groups.emplace_back().demand = {owner, job.project, job.site, job.resources, Placement::trial};
    JobId created{};
    database.change(
        [&](Ledger& ledger) { created = add_job(ledger, job, admitted, settings).value_or(JobId{}); });
    return created;
}

}  // namespace htcgrid::store
