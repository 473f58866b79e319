#include "libhtcgrid/store/workflow_builder.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <ranges>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/keys.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/work_digest.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

void require_of_spec(bool holds, std::string_view what) {
    if (!holds) refuse("the plan is malformed: {}", what);
}

/// Two bytes can stand for an object of a hundred, so the fields are counted before they are parsed: by
/// depth, down through a task and its step to its program and staged files.
void count_fields(google::protobuf::io::CodedInputStream& input, std::size_t depth,
                  std::array<std::int64_t, 4>& counts) {
    using Format = google::protobuf::internal::WireFormatLite;
    constexpr std::array<int, 4> ways_down{wire::Plan::kTasksFieldNumber, wire::Plan::Task::kStepFieldNumber,
                                           wire::Step::kShortcutFieldNumber, 0};
    const auto tag_of = [](int field) { return Format::MakeTag(field, Format::WIRETYPE_LENGTH_DELIMITED); };
    while (const std::uint32_t tag = input.ReadTag()) {
        ++counts.at(depth);
        const bool is_staged_files = depth == 2 && tag == tag_of(wire::Step::kStagedFilesFieldNumber);
        if ((tag != tag_of(ways_down.at(depth)) && !is_staged_files) || ways_down.at(depth) == 0) {
            require_of_spec(Format::SkipField(&input, tag), "it is cut short");
            continue;
        }
        const auto limit = input.ReadLengthAndPushLimit();
        count_fields(input, depth + 1, counts);
        require_of_spec(input.CheckEntireMessageConsumedAndPopLimit(limit), "it is cut short");
    }
}

void check_spec_size(const std::string& spec) {
    google::protobuf::io::CodedInputStream input{octets(spec), static_cast<int>(spec.size())};
    std::array<std::int64_t, 4> counts{};
    count_fields(input, 0, counts);
    if (counts[0] > limits::tasks_with_edges + 2 * limits::task_groups)
        fail(ErrorKind::too_large, "the limit is {} nodes in one workflow",
             with_commas(limits::tasks_with_edges));
    if (counts[1] + counts[2] + counts[3] > limits::workflow_spec_values)
        fail(ErrorKind::too_large, "the limit is {} arguments, variables and the like in one workflow",
             with_commas(limits::workflow_spec_values));
}

/// Returns a job of one task with the task group's resource request.
JobDescription probe_for(const JobDescription& job, const wire::Plan::TaskGroup& group) {
    const wire::ResourceRequest& request = group.resources();
    const auto longest = in_milliseconds(limits::time) + 1;
    return {.command = {"probe"},
            .project = job.project,
            .site = group.site().empty() ? job.site : group.site(),
            .resources = {.cpus = request.cpus(),
                          .memory = request.memory(),
                          .gpus = request.gpus(),
                          .time = std::chrono::milliseconds{std::clamp<std::int64_t>(request.time_limit_ms(),
                                                                                     -1, longest)},
                          .mode = group.nodes() == 0 ? job.resources.mode : NodeMode::co,
                          .nodes = group.nodes() == 0 ? 1 : group.nodes()},
            .priority = static_cast<int>(std::clamp<std::int64_t>(
                std::int64_t{job.priority} + group.priority(), -limits::priority, limits::priority)),
            .max_running = group.max_running() == 0 ? std::nullopt : std::optional{group.max_running()},
            .own_allocation = group.nodes() != 0};
}

Coupling coupling_of(const wire::Plan::Coupling& message) {
    constexpr std::int64_t year_3000 = 32'503'680'000;
    require_of_spec(message.begin_s() >= 0 && message.begin_s() < year_3000, "its begin time is none");
    Coupling coupling{std::chrono::milliseconds{std::clamp<std::int64_t>(message.timeout_ms(), 0,
                                                                         in_milliseconds(limits::time) + 1)},
                      message.tries()};
    if (message.begin_s() > 0) coupling.begin = Timestamp{std::chrono::seconds{message.begin_s()}};
    return coupling;
}

/// The staged files must stay within the scratch directory, like any job's files.
void check_staged_files(const wire::Step& step) {
    require_of_spec(step.shortcut().arguments_size() > 0, "a job that travels has no program");
    const wire::StagedFiles& staged = step.staged_files();
    JobDescription probe{.command = {"probe"}, .outputs = {staged.outputs().begin(), staged.outputs().end()}};
    for (const wire::InputFile& input : staged.inputs())
        probe.inputs.push_back({input.name(), input.digest()});
    validate(probe);
}

}  // namespace

WorkflowBuilder::WorkflowBuilder(JobDescription job, const std::string& spec) : job_{std::move(job)} {
    check_spec_size(spec);
    require_of_spec(spec_.ParseFromString(spec) && spec_.tasks_size() > 0, "it has no tasks");
    require_of_spec(job_.array.empty() && job_.edges.empty() && job_.inputs.empty() && job_.outputs.empty() &&
                        job_.stdin_digest.empty() && !job_.gram && !job_.own_allocation &&
                        !job_.from_catalogue && job_.resources.nodes == 1,
                    "its job has an array, edges, files or an allocation of its own");
    require_of_spec(spec_.parents_size() == spec_.children_size(), "an edge lacks an end");
    job_.array = {{1, spec_.tasks_size()}};
    // This comes before the task groups change the job, since they may differ when the same work is submitted
    // again.
    fingerprint_ = fingerprint_of(job_, spec_.definition().empty() ? spec : spec_.definition());
    for (int i = 0; i < spec_.parents_size(); ++i) {
        job_.edges.push_back({spec_.parents(i), spec_.children(i)});
        require_of_spec(spec_.parents(i) != spec_.final_index() && spec_.children(i) != spec_.final_index(),
                        "the final node has an edge");
    }
    std::set<std::string_view> set_by_spec;
    for (const wire::Variable& variable : spec_.environment()) {
        job_.environment[variable.name()] = variable.value();
        set_by_spec.insert(variable.name());
    }
    std::erase_if(job_.inherited, [&](const std::string& name) { return set_by_spec.contains(name); });
    check_tasks();
    check_coupling();
    check_task_groups();
    validate(job_);
}

void WorkflowBuilder::check_tasks() {
    if (spec_.tasks_size() > limits::tasks_with_edges)
        fail(ErrorKind::too_large, "the limit is {} nodes in one workflow",
             with_commas(limits::tasks_with_edges));
    require_of_spec(spec_.final_index() >= 0 && spec_.final_index() <= (has_steps() ? spec_.tasks_size() : 0),
                    "it lacks its final node");
    for (const wire::Plan::Task& task : spec_.tasks()) {
        require_of_spec(task.has_step() == has_steps() && task.has_inline_input() != has_steps(),
                        "its tasks are of two kinds");
        require_of_spec(task.inline_input().suffix().find('/') == std::string::npos,
                        "a suffix holds a slash");
        require_of_spec(task.inline_input().digest().empty() || is_digest(task.inline_input().digest()),
                        "a digest is none");
        require_of_spec(printable(task.version()) == task.version(), "a version is not plain text");
        if (static_cast<std::int64_t>(task.ByteSizeLong()) > limits::workflow_task_bytes) {
            fail(ErrorKind::too_large, "the description of {} is larger than the limit of {}",
                 quote(task.name()), format_size(limits::workflow_task_bytes));
        }
        if (task.step().has_staged_files()) check_staged_files(task.step());
        job_.retries = std::max(job_.retries, task.step().retries());
    }
}

void WorkflowBuilder::check_coupling() const {
    for (const wire::Plan::TaskGroup& group : spec_.task_groups())
        require_of_spec((group.nodes() != 0) == spec_.has_coupling(),
                        "only a coupled job's task groups have nodes");
    if (!spec_.has_coupling()) return;
    validate(coupling_of(spec_.coupling()));
    if (spec_.tasks_size() > limits::components)
        fail(ErrorKind::too_large, "the limit is {} components in one coupled job", limits::components);
    require_of_spec(spec_.task_groups_size() == spec_.tasks_size() && job_.edges.empty() &&
                        spec_.final_index() == 0 && job_.retries == 0 && !job_.max_running,
                    "its components could not all run at once, and only once");
    for (int i = 0; i < spec_.tasks_size(); ++i) {
        const std::string& name = spec_.tasks(i).name();
        require_of_spec(printable(name) == name && std::ssize(name) <= limits::label_bytes,
                        "a name is not plain text");
        check_reservation(spec_.task_groups(i).reservation());
    }
}

void WorkflowBuilder::check_task_groups() {
    if (spec_.task_groups().empty()) return;
    if (spec_.task_groups_size() > limits::task_groups)
        fail(ErrorKind::too_large, "the limit is {} categories in one workflow",
             with_commas(limits::task_groups));
    std::int64_t tasks = 0;
    int most_gpus = 0;
    for (const wire::Plan::TaskGroup& group : spec_.task_groups()) {
        most_gpus = std::max(most_gpus, group.resources().gpus());
        require_of_spec(group.tasks() > 0 && has_steps(), "a task group has no nodes");
        validate(probe_for(job_, group));
        tasks += group.tasks();
    }
    require_of_spec(tasks == spec_.tasks_size(), "its task groups do not add up");
    for (const auto& variable : given_variables(job_)) check_not_overridden(variable.first, most_gpus);
    const JobDescription widest =
        probe_for(job_, *std::ranges::max_element(spec_.task_groups(), {}, &wire::Plan::TaskGroup::tasks));
    job_.resources = widest.resources;
    if (spec_.task_groups_size() > 1 || spec_.has_coupling()) return;
    job_.site = widest.site;
    if (widest.max_running)
        job_.max_running = std::min(*widest.max_running, job_.max_running.value_or(highest_index));
    spec_.clear_task_groups();
}

void WorkflowBuilder::resume(const Rescue& rescue) {
    if (!has_steps()) return;
    std::vector<bool> is_kept(spec_.tasks_size() + 1);
    for (TaskIndex index = 1; index <= spec_.tasks_size(); ++index) {
        const wire::Plan::Task& task = spec_.tasks(index - 1);
        const auto done = rescue.done.find(task.name());
        is_kept[index] = index != spec_.final_index() && done != rescue.done.end() &&
                         done->second.value_or(task.version()) == task.version();
    }
    clear_descendants(is_kept, job_.edges);
    // What a sub-DAG has done so far may have come from a parent that will now run again.
    std::vector<bool> has_new_input(is_kept.size());
    for (const Edge& edge : job_.edges)
        has_new_input[edge.child] = has_new_input[edge.child] || !is_kept[edge.parent];
    for (TaskIndex index = 1; index <= spec_.tasks_size(); ++index) {
        wire::Plan::Task& task = *spec_.mutable_tasks(index - 1);
        if (is_kept[index]) task.mutable_step()->Clear();
        const auto child = rescue.last_child_jobs.find(task.name());
        if (child != rescue.last_child_jobs.end() && !has_new_input[index])
            last_child_jobs_[index] = child->second;
    }
    std::erase_if(job_.edges, [&](const Edge& edge) { return is_kept[edge.parent]; });
}

void WorkflowBuilder::admit(db::Connection& connection, const std::string& owner) {
    const auto admit_from = [&](TaskIndex first, const JobDescription& job) {
        try {
            return admit_job(connection, owner, job);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable || !has_steps()) throw;
            std::string words = error.what();
            for (const char* const need : {"cpus", "memory", "gpus"})
                words = replace_all(words, fmt::format("--{}", need), fmt::format("its request_{}", need));
            fail(error.kind(), "node {}: {}", quote(spec_.tasks(first - 1).name()), words);
        }
    };
    task_groups_.clear();
    TaskIndex first = 1;
    for (const wire::Plan::TaskGroup& group : spec_.task_groups()) {
        const JobDescription probe = probe_for(job_, group);
        task_groups_.push_back({{first, first + group.tasks() - 1},
                                admit_from(first, probe),
                                probe.priority,
                                probe.max_running});
        if (spec_.has_coupling() && task_groups_.back().admitted.queue)
            refuse("a coupled job needs batch sites: see 'htcgrid site add'");
        first += group.tasks();
    }
    if (!spec_.has_coupling()) admitted_ = admit_from(1, job_);
}

void WorkflowBuilder::add_details(Ledger& ledger, JobId id) const {
    DetailWriter writer{ledger.connection(), id};
    std::set<std::string_view> digests;
    int group = 0;
    TaskIndex index = 0;
    for (const wire::Plan::Task& task : spec_.tasks()) {
        ++index;
        wire::TaskDetail detail;
        detail.set_line(task.name());
        if (task.has_step()) *detail.mutable_step() = task.step();
        seal_step(detail);
        if (task.has_inline_input()) *detail.mutable_inline_input() = task.inline_input();
        if (!task.inline_input().digest().empty()) digests.insert(task.inline_input().digest());
        for (const wire::InputFile& input : task.step().staged_files().inputs())
            digests.insert(input.digest());
        if (!task_groups_.empty()) {
            if (index > task_groups_[group].indices.last) ++group;
            *detail.mutable_resources() = spec_.task_groups(group).resources();
        }
        writer.add(index, detail, task.version());
    }
    writer.flush();
    attach_files(ledger, id, digests);
}

void WorkflowBuilder::add_task_groups(db::Connection& connection, JobId id,
                                      std::span<const AdmittedTaskGroup> groups) const {
    connection.run(sql::add_task_groups, id,
                   db::column(groups, [](const AdmittedTaskGroup& group) { return group.indices.first; }),
                   db::column(groups, [](const AdmittedTaskGroup& group) { return group.indices.last; }),
                   db::column(groups, [](const AdmittedTaskGroup& group) { return group.admitted.queue; }),
                   db::column(groups, &AdmittedTaskGroup::priority),
                   db::column(groups, &AdmittedTaskGroup::max_running));
    if (!spec_.has_coupling()) return;
    std::vector<GangMember> members;
    members.reserve(groups.size());
    for (int i = 0; i < spec_.tasks_size(); ++i) {
        members.push_back({groups[i].admitted.demand, id, i + 1, spec_.tasks(i).name(),
                           spec_.task_groups(i).processes(), spec_.task_groups(i).reservation()});
    }
    add_gang(connection, coupling_of(spec_.coupling()), members);
}

std::optional<JobId> WorkflowBuilder::add(Ledger& ledger, SubmitSettings settings,
                                          std::optional<Target> node) const {
    std::vector<AdmittedTaskGroup> groups = task_groups_;
    for (AdmittedTaskGroup& group : groups) ensure_queue(ledger.connection(), group.admitted);
    const Admitted& admitted = spec_.has_coupling() ? groups.front().admitted : admitted_;
    if (spec_.has_coupling()) settings.max_losses = 0;  // A component must not start again alone.
    JobRow row{.has_details = true, .has_steps = has_steps(), .has_task_groups = !task_groups_.empty()};
    // Any DAG node may come to wait for a child job, and then needs a span of its own.
    row.has_edges = has_steps() || !job_.edges.empty();
    row.has_dependents = !job_.edges.empty();
    if (spec_.final_index() > 0) row.final_index = spec_.final_index();
    if (node) std::tie(row.parent_job, row.parent_index) = std::pair{node->job, node->index};
    wire::Command command = shared_command(job_, admitted.demand);
    command.set_kind(wire::Command::SINGLE);
    command.set_may_exceed_memory(has_steps());  // As in HTCondor.
    command.set_keeps_stdout(!has_steps());
    const auto id = add_job_row(ledger, job_, admitted, settings, row, command, fingerprint());
    if (!id) return std::nullopt;
    add_details(ledger, *id);
    if (!groups.empty()) add_task_groups(ledger.connection(), *id, groups);
    if (!last_child_jobs_.empty()) {
        ledger.connection().run(sql::inherit_last_child_jobs, *id,
                                db::column(std::views::keys(last_child_jobs_)),
                                db::column(std::views::values(last_child_jobs_)));
    }
    add_tasks(ledger, *id, job_);
    return id;
}

api::Submitted submit_workflow(Database& database, const std::string& owner, api::WorkflowSubmission request,
                               const SubmitSettings& settings) {
    WorkflowBuilder job{std::move(request.job), std::exchange(request.spec, {})};
    return submit_once(
        database, owner, job.description(), job.fingerprint(),
        [&] { job.admit(database.connection(), owner); },
        [&](Ledger& ledger) { return job.add(ledger, settings); });
}

}  // namespace htcgrid::store
