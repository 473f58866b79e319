#include "libhtcgrid/store/plans.hpp"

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
#include "schemas/parts.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

void require_of_plan(bool holds, std::string_view what) {
    if (!holds) refuse("the plan is malformed: {}", what);
}

/// Two bytes can stand for an object of a hundred, so the fields are counted before they are parsed: by
/// depth, down through a task and its step to its program and luggage.
void count_fields(google::protobuf::io::CodedInputStream& input, std::size_t depth,
                  std::array<std::int64_t, 4>& counts) {
    using Format = google::protobuf::internal::WireFormatLite;
    constexpr std::array<int, 4> ways_down{wire::Plan::kTasksFieldNumber, wire::Plan::Task::kStepFieldNumber,
                                           wire::Step::kShortcutFieldNumber, 0};
    const auto tag_of = [](int field) { return Format::MakeTag(field, Format::WIRETYPE_LENGTH_DELIMITED); };
    while (const std::uint32_t tag = input.ReadTag()) {
        ++counts.at(depth);
        const bool is_luggage = depth == 2 && tag == tag_of(wire::Step::kLuggageFieldNumber);
        if ((tag != tag_of(ways_down.at(depth)) && !is_luggage) || ways_down.at(depth) == 0) {
            require_of_plan(Format::SkipField(&input, tag), "it is cut short");
            continue;
        }
        const auto limit = input.ReadLengthAndPushLimit();
        count_fields(input, depth + 1, counts);
        require_of_plan(input.CheckEntireMessageConsumedAndPopLimit(limit), "it is cut short");
    }
}

void check_size_of_plan(const std::string& plan) {
    google::protobuf::io::CodedInputStream input{octets(plan), static_cast<int>(plan.size())};
    std::array<std::int64_t, 4> counts{};
    count_fields(input, 0, counts);
    if (counts[0] > limits::tasks_with_edges + 2 * limits::lanes)
        fail(ErrorKind::too_large, "the limit is {} nodes in one workflow",
             with_commas(limits::tasks_with_edges));
    if (counts[1] + counts[2] + counts[3] > limits::plan_values)
        fail(ErrorKind::too_large, "the limit is {} arguments, variables and the like in one workflow",
             with_commas(limits::plan_values));
}

/// The needs of a lane, in a job of one task.
JobDescription probe_for(const JobDescription& job, const wire::Plan::Lane& lane) {
    const wire::Share& share = lane.share();
    const auto longest = in_milliseconds(limits::time) + 1;
    return {.command = {"probe"},
            .project = job.project,
            .site = lane.site().empty() ? job.site : lane.site(),
            .resources = {.cpus = share.cpus(),
                          .memory = share.memory(),
                          .gpus = share.gpus(),
                          .time = std::chrono::milliseconds{std::clamp<std::int64_t>(share.time_limit_ms(),
                                                                                     -1, longest)},
                          .mode = lane.nodes() == 0 ? job.resources.mode : NodeMode::co,
                          .nodes = lane.nodes() == 0 ? 1 : lane.nodes()},
            .priority = static_cast<int>(std::clamp<std::int64_t>(
                std::int64_t{job.priority} + lane.priority(), -limits::priority, limits::priority)),
            .max_running = lane.max_running() == 0 ? std::nullopt : std::optional{lane.max_running()},
            .own_allocation = lane.nodes() != 0};
}

Coupling coupling_of(const wire::Plan::Coupling& told) {
    constexpr std::int64_t year_3000 = 32'503'680'000;
    require_of_plan(told.begin_s() >= 0 && told.begin_s() < year_3000, "its begin time is none");
    Coupling coupling{std::chrono::milliseconds{
                          std::clamp<std::int64_t>(told.timeout_ms(), 0, in_milliseconds(limits::time) + 1)},
                      told.tries()};
    if (told.begin_s() > 0) coupling.begin = Timestamp{std::chrono::seconds{told.begin_s()}};
    return coupling;
}

/// Its names must stay within the scratch directory, like those of any job's files.
void check_luggage(const wire::Step& step) {
    require_of_plan(step.shortcut().arguments_size() > 0, "a job that travels has no program");
    const wire::Luggage& luggage = step.luggage();
    JobDescription probe{.command = {"probe"},
                         .outputs = {luggage.outputs().begin(), luggage.outputs().end()}};
    for (const wire::InputFile& input : luggage.inputs())
        probe.inputs.push_back({input.name(), input.digest()});
    validate(probe);
}

}  // namespace

PlannedJob::PlannedJob(JobDescription job, const std::string& plan) : job_{std::move(job)} {
    check_size_of_plan(plan);
    require_of_plan(plan_.ParseFromString(plan) && plan_.tasks_size() > 0, "it has no tasks");
    require_of_plan(job_.array.empty() && job_.edges.empty() && job_.inputs.empty() && job_.outputs.empty() &&
                        job_.stdin_digest.empty() && !job_.gram && !job_.own_allocation &&
                        !job_.from_catalogue && job_.resources.nodes == 1,
                    "its job has an array, edges, files or an allocation of its own");
    require_of_plan(plan_.parents_size() == plan_.children_size(), "an edge lacks an end");
    job_.array = {{1, plan_.tasks_size()}};
    // This comes before the lanes change the job, since they may differ when the same work is planned again.
    fingerprint_ = fingerprint_of(job_, plan_.definition().empty() ? plan : plan_.definition());
    for (int i = 0; i < plan_.parents_size(); ++i) {
        job_.edges.push_back({plan_.parents(i), plan_.children(i)});
        require_of_plan(plan_.parents(i) != plan_.final_index() && plan_.children(i) != plan_.final_index(),
                        "the final node has an edge");
    }
    std::set<std::string_view> set_by_plan;
    for (const wire::Variable& variable : plan_.environment()) {
        job_.environment[variable.name()] = variable.value();
        set_by_plan.insert(variable.name());
    }
    std::erase_if(job_.inherited, [&](const std::string& name) { return set_by_plan.contains(name); });
    check_tasks();
    check_coupling();
    check_lanes();
    validate(job_);
}

void PlannedJob::check_tasks() {
    if (plan_.tasks_size() > limits::tasks_with_edges)
        fail(ErrorKind::too_large, "the limit is {} nodes in one workflow",
             with_commas(limits::tasks_with_edges));
    require_of_plan(plan_.final_index() >= 0 && plan_.final_index() <= (has_steps() ? plan_.tasks_size() : 0),
                    "it lacks its final node");
    for (const wire::Plan::Task& task : plan_.tasks()) {
        require_of_plan(task.has_step() == has_steps() && task.has_feed() != has_steps(),
                        "its tasks are of two kinds");
        require_of_plan(task.feed().suffix().find('/') == std::string::npos, "a suffix holds a slash");
        require_of_plan(task.feed().digest().empty() || is_digest(task.feed().digest()), "a digest is none");
        require_of_plan(printable(task.version()) == task.version(), "a version is not plain text");
        if (static_cast<std::int64_t>(task.ByteSizeLong()) > limits::step_bytes) {
            fail(ErrorKind::too_large, "the description of {} is larger than the limit of {}",
                 quote(task.name()), format_size(limits::step_bytes));
        }
        if (task.step().has_luggage()) check_luggage(task.step());
        job_.retries = std::max(job_.retries, task.step().retries());
    }
}

void PlannedJob::check_coupling() const {
    for (const wire::Plan::Lane& lane : plan_.lanes())
        require_of_plan((lane.nodes() != 0) == plan_.has_coupling(), "only a coupled job's lanes have nodes");
    if (!plan_.has_coupling()) return;
    validate(coupling_of(plan_.coupling()));
    if (plan_.tasks_size() > limits::components)
        fail(ErrorKind::too_large, "the limit is {} components in one coupled job", limits::components);
    require_of_plan(plan_.lanes_size() == plan_.tasks_size() && job_.edges.empty() &&
                        plan_.final_index() == 0 && job_.retries == 0 && !job_.max_running,
                    "its components could not all run at once, and only once");
    for (int i = 0; i < plan_.tasks_size(); ++i) {
        const std::string& name = plan_.tasks(i).name();
        require_of_plan(printable(name) == name && std::ssize(name) <= limits::label_bytes,
                        "a name is not plain text");
        check_reservation(plan_.lanes(i).reservation());
    }
}

void PlannedJob::check_lanes() {
    if (plan_.lanes().empty()) return;
    if (plan_.lanes_size() > limits::lanes)
        fail(ErrorKind::too_large, "the limit is {} categories in one workflow", with_commas(limits::lanes));
    std::int64_t tasks = 0;
    int most_gpus = 0;
    for (const wire::Plan::Lane& lane : plan_.lanes()) {
        most_gpus = std::max(most_gpus, lane.share().gpus());
        require_of_plan(lane.tasks() > 0 && has_steps(), "a lane has no nodes");
        validate(probe_for(job_, lane));
        tasks += lane.tasks();
    }
    require_of_plan(tasks == plan_.tasks_size(), "its lanes do not add up");
    for (const auto& variable : given_variables(job_)) check_not_overridden(variable.first, most_gpus);
    const JobDescription widest =
        probe_for(job_, *std::ranges::max_element(plan_.lanes(), {}, &wire::Plan::Lane::tasks));
    job_.resources = widest.resources;
    if (plan_.lanes_size() > 1 || plan_.has_coupling()) return;
    job_.site = widest.site;
    if (widest.max_running)
        job_.max_running = std::min(*widest.max_running, job_.max_running.value_or(highest_index));
    plan_.clear_lanes();
}

void PlannedJob::resume(const Rescue& rescue) {
    if (!has_steps()) return;
    std::vector<bool> is_kept(plan_.tasks_size() + 1);
    for (TaskIndex index = 1; index <= plan_.tasks_size(); ++index) {
        const wire::Plan::Task& task = plan_.tasks(index - 1);
        const auto done = rescue.done.find(task.name());
        is_kept[index] = index != plan_.final_index() && done != rescue.done.end() &&
                         done->second.value_or(task.version()) == task.version();
    }
    clear_descendants(is_kept, job_.edges);
    // What a sub-DAG has done so far may have come from a parent that will now run again.
    std::vector<bool> has_new_input(is_kept.size());
    for (const Edge& edge : job_.edges)
        has_new_input[edge.child] = has_new_input[edge.child] || !is_kept[edge.parent];
    for (TaskIndex index = 1; index <= plan_.tasks_size(); ++index) {
        wire::Plan::Task& task = *plan_.mutable_tasks(index - 1);
        if (is_kept[index]) task.mutable_step()->Clear();
        const auto part = rescue.last_parts.find(task.name());
        if (part != rescue.last_parts.end() && !has_new_input[index]) last_parts_[index] = part->second;
    }
    std::erase_if(job_.edges, [&](const Edge& edge) { return is_kept[edge.parent]; });
}

void PlannedJob::admit(db::Connection& connection, const std::string& owner) {
    const auto admit_from = [&](TaskIndex first, const JobDescription& job) {
        try {
            return admit_job(connection, owner, job);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable || !has_steps()) throw;
            std::string words = error.what();
            for (const char* const need : {"cpus", "memory", "gpus"})
                words = replace_all(words, fmt::format("--{}", need), fmt::format("its request_{}", need));
            fail(error.kind(), "node {}: {}", quote(plan_.tasks(first - 1).name()), words);
        }
    };
    lanes_.clear();
    TaskIndex first = 1;
    for (const wire::Plan::Lane& lane : plan_.lanes()) {
        const JobDescription probe = probe_for(job_, lane);
        lanes_.push_back(
            {{first, first + lane.tasks() - 1}, admit_from(first, probe), probe.priority, probe.max_running});
        if (plan_.has_coupling() && lanes_.back().admitted.queue)
            refuse("a coupled job needs batch sites: see 'htcgrid site add'");
        first += lane.tasks();
    }
    if (!plan_.has_coupling()) admitted_ = admit_from(1, job_);
}

void PlannedJob::add_details(Ledger& ledger, JobId id) const {
    DetailWriter writer{ledger.connection(), id};
    std::set<std::string_view> digests;
    int lane = 0;
    TaskIndex index = 0;
    for (const wire::Plan::Task& task : plan_.tasks()) {
        ++index;
        wire::TaskDetail detail;
        detail.set_line(task.name());
        if (task.has_step()) *detail.mutable_step() = task.step();
        seal_step(detail);
        if (task.has_feed()) *detail.mutable_feed() = task.feed();
        if (!task.feed().digest().empty()) digests.insert(task.feed().digest());
        for (const wire::InputFile& input : task.step().luggage().inputs()) digests.insert(input.digest());
        if (!lanes_.empty()) {
            if (index > lanes_[lane].indices.last) ++lane;
            *detail.mutable_share() = plan_.lanes(lane).share();
        }
        writer.add(index, detail, task.version());
    }
    writer.flush();
    attach_files(ledger, id, digests);
}

void PlannedJob::add_lanes(db::Connection& connection, JobId id, std::span<const AdmittedLane> lanes) const {
    connection.run(sql::add_lanes, id,
                   db::column(lanes, [](const AdmittedLane& lane) { return lane.indices.first; }),
                   db::column(lanes, [](const AdmittedLane& lane) { return lane.indices.last; }),
                   db::column(lanes, [](const AdmittedLane& lane) { return lane.admitted.queue; }),
                   db::column(lanes, &AdmittedLane::priority), db::column(lanes, &AdmittedLane::max_running));
    if (!plan_.has_coupling()) return;
    std::vector<GangMember> members;
    members.reserve(lanes.size());
    for (int i = 0; i < plan_.tasks_size(); ++i) {
        members.push_back({lanes[i].admitted.demand, id, i + 1, plan_.tasks(i).name(),
                           plan_.lanes(i).processes(), plan_.lanes(i).reservation()});
    }
    add_gang(connection, coupling_of(plan_.coupling()), members);
}

std::optional<JobId> PlannedJob::add(Ledger& ledger, Terms terms, std::optional<Target> node) const {
    std::vector<AdmittedLane> lanes = lanes_;
    for (AdmittedLane& lane : lanes) ensure_queue(ledger.connection(), lane.admitted);
    const Admitted& admitted = plan_.has_coupling() ? lanes.front().admitted : admitted_;
    if (plan_.has_coupling()) terms.max_losses = 0;  // A component must not start again alone.
    JobRow row{.has_details = true, .has_steps = has_steps(), .has_lanes = !lanes_.empty()};
    // Any node may come to wait for a part, and then needs a row of its own.
    row.has_edges = has_steps() || !job_.edges.empty();
    row.has_children = !job_.edges.empty();
    if (plan_.final_index() > 0) row.final_index = plan_.final_index();
    if (node) std::tie(row.parent_job, row.parent_index) = std::pair{node->job, node->index};
    wire::Command command = shared_command(job_, admitted.demand);
    command.set_kind(wire::Command::SINGLE);
    command.set_may_exceed_memory(has_steps());  // As in HTCondor.
    command.set_keeps_stdout(!has_steps());
    const auto id = add_job_row(ledger, job_, admitted, terms, row, command, fingerprint());
    if (!id) return std::nullopt;
    add_details(ledger, *id);
    if (!lanes.empty()) add_lanes(ledger.connection(), *id, lanes);
    if (!last_parts_.empty()) {
        ledger.connection().run(sql::inherit_last_parts, *id, db::column(std::views::keys(last_parts_)),
                                db::column(std::views::values(last_parts_)));
    }
    add_tasks(ledger, *id, job_);
    return id;
}

api::Submitted submit_plan(Database& database, const std::string& owner, api::PlannedJob request,
                           const Terms& terms) {
    PlannedJob job{std::move(request.job), std::exchange(request.plan, {})};
    return submit_once(
        database, owner, job.description(), job.fingerprint(),
        [&] { job.admit(database.connection(), owner); },
        [&](Ledger& ledger) { return job.add(ledger, terms); });
}

}  // namespace htcgrid::store
