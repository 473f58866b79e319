#include "libhtcgrid/store/submit.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/keys.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/status.hpp"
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
    return job.command.empty() ? "commands" : program_of(job);
}

std::vector<wire::Installation> installations_for(const JobDescription& job,
                                                  std::span<const SiteInfo> sites) {
    std::vector<wire::Installation> installations;
    for (const SiteInfo& site : sites) {
        const Installation* const found =
            job.from_catalogue ? find_installation(site, job.command.front()) : nullptr;
        if (found == nullptr) continue;
        wire::Installation& installation = installations.emplace_back();
        installation.set_site(site.name);
        installation.set_path(found->path);
        installation.set_setup(found->setup);
    }
    return installations;
}

bool has_details(const JobDescription& job) {
    return !job.lines.empty() || !job.commands.empty() || !stage_tasks(job).empty() ||
           std::ranges::any_of(job.inputs, [](const InputFile& input) { return input.task.has_value(); });
}

void add_details(db::Connection& connection, JobId id, const JobDescription& job) {
    DetailWriter writer{connection, id};
    std::map<TaskIndex, wire::TaskDetail> with_inputs;
    for (const InputFile& input : job.inputs) {
        if (input.task) add_input(*with_inputs[*input.task].mutable_inputs(), input);
    }
    TaskIndex index = 0;
    for (const std::string& line : job.lines.empty() ? job.commands : job.lines) {
        auto entry = with_inputs.extract(++index);
        wire::TaskDetail detail = entry ? std::move(entry.mapped()) : wire::TaskDetail{};
        detail.set_line(line);
        writer.add(index, detail);
    }
    for (const auto& [task, detail] : with_inputs) writer.add(task, detail);
    for (const StageTask& task : stage_tasks(job)) {
        wire::TaskDetail detail;
        detail.set_line(std::string{name_of(task.stage)});
        for (const std::string& word : stage_arguments(job.gram.value_or(GramOptions{}), task.stage))
            detail.add_stage(word);
        writer.add(task.index, detail);
    }
    writer.flush();
}

std::set<std::string_view> digests_in(const JobDescription& job) {
    std::set<std::string_view> digests;
    for (const InputFile& input : job.inputs) digests.insert(input.digest);
    if (!job.stdin_digest.empty()) digests.insert(job.stdin_digest);
    return digests;
}

/// Stores the job's edges, and returns the gate that the parents of the whole job give.
Gate add_dependencies(Ledger& ledger, JobId id, const JobDescription& job) {
    const JobRow& own = *ledger.find(id);
    struct Dependency {
        JobId parent_job;
        TaskIndex parent;
        TaskIndex child;
        Gate gate;
        bool is_lenient = false;
    };
    std::vector<JobId> parents;
    for (const auto* const list : {&job.after, &job.after_any})
        std::ranges::transform(*list, std::back_inserter(parents), &Target::job);
    ledger.lock(std::move(parents));

    std::vector<Dependency> dependencies;
    Gate worst = Gate::open;
    for (const bool is_lenient : {false, true}) {
        for (const auto& [parent, index] : is_lenient ? job.after_any : job.after) {
            const JobRow* const row = ledger.find(parent);
            if (row == nullptr || row->owner != own.owner || parent == id) fail_no_such({parent});
            const TaskState state = index ? task_state(ledger.connection(), parent, *index) : row->state();
            const Gate gate = is_lenient && has_ended(state) ? Gate::open : gate_from_parent(state);
            ledger.edit(parent).has_dependents = true;
            dependencies.push_back({parent, index.value_or(whole_job), whole_job, gate, is_lenient});
            worst = std::max(worst, gate);
        }
    }
    if (own.final_index) dependencies.push_back({id, all_others, *own.final_index, Gate::closed});
    for (const Edge& edge : job.edges) dependencies.push_back({id, edge.parent, edge.child, Gate::closed});
    for (const auto& [edge, is_lenient] : stage_edges(job))
        dependencies.push_back({id, edge.parent, edge.child, Gate::closed, is_lenient});
    if (!dependencies.empty()) {
        ledger.connection().send(
            sql::add_dependencies, id, db::column(dependencies, &Dependency::parent_job),
            db::column(dependencies, &Dependency::parent), db::column(dependencies, &Dependency::child),
            db::column(dependencies, &Dependency::gate), db::column(dependencies, &Dependency::is_lenient));
    }
    return worst;
}

template <class... More>
std::int64_t run_for_queue(db::Connection& connection, const sql::Query& query, const Demand& demand,
                           More... more) {
    const Resources& needs = demand.resources;
    return connection
        .run(query, demand.owner, demand.project, demand.site, needs.mode, needs.cpus, needs.memory,
             needs.gpus, needs.time, more...)
        .front()
        .template next<std::int64_t>();
}

void check_quota(db::Connection& connection, const std::string& owner, std::int64_t tasks,
                 std::int64_t limit) {
    std::int64_t total = 0;
    for (const sql::Query* const query : {&sql::raise_quota_counter, &sql::recount_quota_counter}) {
        connection.run(*query, owner, tasks).front().read(total);
        if (total <= limit) return;
    }
    fail(ErrorKind::too_large,
         "you have {} that have not ended, this job has {}, and the limit for one user is {}: wait for some, "
         "or "
         "submit fewer",
         count_of(total - tasks, "task"), with_commas(tasks), with_commas(limit));
}

}  // namespace

Admitted admit_job(db::Connection& connection, const std::string& owner, const JobDescription& job) {
    const std::vector<SiteInfo> sites = read_sites(connection);
    Admitted admitted{.demand = demand_of(owner, job, sites), .installations = installations_for(job, sites)};
    check_fits_somewhere(connection, sites, admitted.demand);
    if (admitted.demand.placement == Placement::packed)
        admitted.queue = run_for_queue(connection, sql::find_or_add_queue, admitted.demand);
    return admitted;
}

std::int64_t ensure_queue(db::Connection& connection, Admitted& admitted) {
    Demand& demand = admitted.demand;
    if (!admitted.queue) {
        demand.queue =
            run_for_queue(connection, sql::add_own_queue, demand, demand.resources.nodes, demand.placement);
        admitted.queue = demand.queue;
    }
    return *admitted.queue;
}

void DetailWriter::add(TaskIndex index, const wire::TaskDetail& detail, const std::string& version) {
    batch_.push_back({index, detail.SerializeAsString(), version});
    bytes_ += std::ssize(batch_.back().bytes);
    if (bytes_ > mebibyte || std::ssize(batch_) == limits::page_rows) flush();
}

void DetailWriter::flush() {
    connection_.send(sql::add_task_details, job_, db::column(batch_, &Detail::index),
                     db::bytea_column(batch_, &Detail::bytes), db::column(batch_, &Detail::version));
    batch_.clear();
    bytes_ = 0;
}

void attach_files(Ledger& ledger, JobId id, const std::set<std::string_view>& digests) {
    if (digests.empty()) return;
    const db::Rows missing =
        ledger.connection().run(sql::attach_files, id, ledger.find(id)->owner, db::column(digests));
    if (missing.empty()) return;
    refuse("no file with digest {} is stored: upload it first", missing.front().next<std::string>());
}

void add_tasks(Ledger& ledger, JobId id, const JobDescription& job) {
    const Gate job_gate = add_dependencies(ledger, id, job);
    const JobRow& row = *ledger.find(id);
    std::set<TaskIndex> children;
    for (const Edge& edge : job.edges) children.insert(edge.child);
    for (const StageEdge& stage_edge : stage_edges(job)) children.insert(stage_edge.edge.child);
    if (row.final_index) children.insert(*row.final_index);
    const auto add = [&](const IndexRange& range, Stage stage) {
        const bool is_held = job.hold || (job.gram && job.gram->hold == stage);
        const Gate gate = std::max(job_gate, children.contains(range.first) ? Gate::closed : Gate::open);
        ledger.add({id, range, after_gate({.state = is_held ? TaskState::held : TaskState::waiting}, gate)});
    };
    for (const IndexRange& range : indices_of(job)) {
        if (!row.has_edges) {
            add(range, Stage::run);
            continue;
        }
        for (std::int64_t i = 0; i < size_of(range); ++i) add(only(index_at(range, i)), Stage::run);
    }
    for (const StageTask& task : stage_tasks(job)) add(only(task.index), task.stage);
}

std::optional<JobId> add_job_row(Ledger& ledger, const JobDescription& job, Admitted admitted,
                                 const SubmitSettings& settings, JobRow row, const wire::Command& command,
                                 const std::string& fingerprint) {
    db::Connection& connection = ledger.connection();
    const Demand& demand = admitted.demand;
    row.owner = demand.owner;
    if (settings.max_queued_tasks)
        check_quota(connection, row.owner, size_of(indices_of(job)) + std::ssize(stage_tasks(job)),
                    *settings.max_queued_tasks);
    const std::int64_t queue = ensure_queue(connection, admitted);
    const db::Rows added = connection.run(
        sql::add_job, row.owner, name_of_job(job), job.key.empty() ? std::nullopt : std::optional{job.key},
        fingerprint, queue, job.priority, job.retries, job.max_failures, job.max_running, row.has_details,
        row.has_edges, settings.max_losses, db::bytea(stored_command(command, size_of(indices_of(job)) == 1)),
        row.last_own_index, row.has_steps, row.has_task_groups, row.final_index, row.parent_job,
        row.parent_index, job.race, row.has_steps ? "" : program_of(job),
        job.submitted_by ? std::optional{job.submitted_by->job} : std::nullopt,
        job.submitted_by.value_or(Target{}).index, db::bytea(stored_sources(job)));
    if (added.empty()) return std::nullopt;
    row.id = added.front().next<JobId>();
    ledger.adopt(row);
    return row.id;
}

std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job, const Admitted& admitted,
                             const SubmitSettings& settings, const std::string& fingerprint) {
    JobRow row{.has_details = has_details(job)};
    if (!stage_tasks(job).empty()) row.last_own_index = indices_of(job).back().last;
    row.has_edges = row.has_dependents = !job.edges.empty() || row.last_own_index.has_value();
    wire::Command command = shared_command(job, admitted.demand);
    command.mutable_installations()->Add(admitted.installations.begin(), admitted.installations.end());
    const auto id = add_job_row(ledger, job, admitted, settings, row, command, fingerprint);
    if (!id) return std::nullopt;
    if (row.has_details) add_details(ledger.connection(), *id, job);
    attach_files(ledger, *id, digests_in(job));
    // Parents are locked last, because their results cannot be recorded while they are locked.
    add_tasks(ledger, *id, job);
    return id;
}

api::Submitted submit_once(Database& database, const std::string& owner, const JobDescription& job,
                           const std::string& fingerprint, const std::function<void()>& prepare,
                           const std::function<std::optional<JobId>(Ledger&)>& add) {
    db::Connection& connection = database.connection();
    if (const auto earlier = find_by_key(connection, owner, job, fingerprint)) return {.id = *earlier};
    prepare();
    std::optional<JobId> created;
    database.change([&](Ledger& ledger) { created = add(ledger); });
    if (created) return {.id = *created, .created = true};
    if (const auto concurrent = find_by_key(connection, owner, job, fingerprint)) return {.id = *concurrent};
    fail(ErrorKind::unavailable, "the job with key {} was being purged: submit it again", quote(job.key));
}

api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const SubmitSettings& settings) {
    validate(job);
    Admitted admitted;
    const std::string fingerprint = fingerprint_of(job);
    return submit_once(
        database, owner, job, fingerprint, [&] { admitted = admit_job(database.connection(), owner, job); },
        [&](Ledger& ledger) { return add_job(ledger, job, admitted, settings, fingerprint); });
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
    const Admitted admitted{{owner, job.project, job.site, job.resources, Placement::trial}};
    JobId created{};
    database.change(
        [&](Ledger& ledger) { created = add_job(ledger, job, admitted, settings).value_or(JobId{}); });
    return created;
}

}  // namespace htcgrid::store
