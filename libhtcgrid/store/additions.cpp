#include "libhtcgrid/store/additions.hpp"

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/add_tasks.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/keys.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/task_groups.hpp"
#include "schemas/additions.sql.hpp"

namespace htcgrid::store {
namespace {

/// launcher/shepherd/scratch_paths.hpp gives a scratch directory this name.
bool is_in_scratch_directory_of(const std::string& path, JobId job, const AddingTask& task) {
    return path.find(fmt::format("/task-{}.{}.{}-", number(job), task.index, task.attempt)) !=
           std::string::npos;
}

/// A job's name and parents are its own, so those of a task stay.
TaskSpec members_that_no_job_has(TaskSpec task) {
    for_each_common_member<TaskSpec, JobDescription>([&](auto member, auto, std::string_view name) {
        if (name != "name" && name != "after") task.*member = {};
    });
    return task;
}

/// Decides which of the new tasks' variables count as inherited, and which have placeholders.
void sort_out_variables(JobDescription& tasks, const SharedSpec& shared, const NewTasks& request) {
    // These were checked when the job was submitted.
    tasks.inherited = request.inherited;
    const Placeholders placeholders = placeholders_of(tasks).in_variables();
    // A variable that stands for one of the job's parameters has no value in a task that lacks that
    // parameter.
    for (const std::string& name : shared.varying_variables) {
        const auto variable = tasks.environment.find(name);
        if (variable != tasks.environment.end() && !request.defaults.environment.contains(name) &&
            !shared.placeholders.names.empty() && !placeholders.occur_in(variable->second))
            tasks.environment.erase(variable);
    }
    for (const auto& [name, value] : tasks.environment) {
        const bool varies =
            std::ranges::count(shared.given_variables, name) > 0 && placeholders.occur_in(value);
        if (varies) std::erase(tasks.inherited, name);
        if (!varies && !request.defaults.environment.contains(name)) tasks.inherited.push_back(name);
    }
}

/// The new tasks as a job of their own, with the values that they take from their real job.
JobDescription describe_addition(JobId job, SharedSpec shared, NewTasks& request) {
    TaskSpec& inherited = shared.defaults;
    inherited.command.clear();
    inherited.environment = std::move(shared.environment);
    // Such a job came from a file in another program's language, whose conventions are not for the new tasks.
    if (inherited.literal_braces == true)
        inherited = {.resources = inherited.resources,
                     .site = inherited.site,
                     .priority = inherited.priority,
                     .environment = inherited.environment,
                     .directory = inherited.directory,
                     .umask = inherited.umask,
                     .soft_limits = inherited.soft_limits,
                     .reservation = inherited.reservation,
                     .qos = inherited.qos,
                     .constraint = inherited.constraint};
    // The adding task may have read this already, and for a batch script it is the script.
    if (request.added_by) inherited.stdin_digest.reset();
    const bool has_program = !request.defaults.command.empty() || !request.defaults.shell.empty();
    const bool is_one_task = request.array.empty() && request.lines.empty() && request.commands.empty() &&
                             request.tasks.empty() && request.parameters.empty();
    // An attempt's scratch directory is gone with it, so the new tasks keep the job's directory.
    const std::string directory = request.defaults.directory.value_or("");
    if (request.added_by && is_in_scratch_directory_of(directory, job, *request.added_by))
        request.defaults.directory.reset();
    // As at submission, a variable that was given wins over one that a shell merely happens to have.
    for (const std::string& name : shared.given_variables) {
        if (std::ranges::count(request.inherited, name) > 0) request.defaults.environment.erase(name);
    }
    const TaskSpec defaults = overlay(std::move(inherited), request.defaults);

    JobDescription tasks = job_with_defaults(defaults);
    tasks.array = std::move(request.array);
    tasks.lines = std::move(request.lines);
    tasks.commands = std::move(request.commands);
    tasks.tasks = std::move(request.tasks);
    tasks.parameters = std::move(request.parameters);
    tasks.replace = request.replace.empty() ? shared.placeholders.replace : request.replace;
    tasks.varying_resources = request.varying_resources;
    tasks.hold = request.hold;
    tasks.key = request.key;
    tasks.sources = std::move(request.sources);
    tasks.name.clear();
    sort_out_variables(tasks, shared, request);
    if (is_one_task && !has_program) refuse("the new task names no program to run");
    TaskSpec own = members_that_no_job_has(request.defaults);
    own.clean_environment.reset();  // This one has been applied already.
    if (is_one_task) {
        // As a list of one it may have a name and parents, and {} in its paths is its index.
        own.command = std::exchange(tasks.command, {});
        own.shell = std::exchange(tasks.shell, {});
        tasks.tasks = {std::move(own)};
    } else {
        for_each_field(own, [](const char* name, const auto& member) {
            if (!is_absent(member))
                refuse("'{}' is for a single new task, and cannot be given for several", name);
        });
    }
    return tasks;
}

class Addition {
public:
    Addition(db::Connection& connection, const std::string& owner, JobId job, NewTasks request)
        : connection_{connection}, owner_{owner}, request_{std::move(request)}, place_{.job = job} {
        const std::string project = job_status(connection, owner, job).project;
        tasks_ = describe_addition(job, read_shared_spec(connection, {job}, true), request_);
        tasks_.project = project;
        for (db::Row row : connection.run(sql::read_throttles, job)) {
            const auto name = row.next<std::string>();
            row.read(throttle_numbers_[name], tasks_.throttles[name]);
        }
        if (!is_utf8(request_.request_id + request_.key) ||
            std::ssize(request_.request_id) > limits::label_bytes ||
            (request_.request_id + request_.key).find('\0') != std::string::npos)
            refuse("a key and a request id must be short texts");
        key_ = request_.key.empty()
                   ? "request " + (request_.request_id.empty() ? random_token() : request_.request_id)
                   : "key " + request_.key;
        // The names are checked once the job is locked, since an earlier attempt may have added these very
        // tasks.
        validate(tasks_, assumed_earlier_tasks(tasks_));
        fingerprint_ = digest_with_secret("addition " + digest_of_work(tasks_));
        admitted_ = admit_job(connection, owner, tasks_);
    }

    api::AddedTasks apply(Ledger& ledger, const SubmitSettings& settings) {
        // The quota's counter is locked before any job is. If it is full, the tasks may yet be there already.
        std::exception_ptr over_quota;
        try {
            check_quota(connection_, owner_, tasks_, settings.max_queued_tasks);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::too_large) throw;
            over_quota = std::current_exception();
        }
        lock_target(ledger, owner_, {place_.job});
        if (const auto earlier = find_earlier()) return *earlier;
        if (over_quota) std::rethrow_exception(over_quota);
        check_job_takes_tasks(*ledger.find(place_.job));

        Admitted admitted = admitted_;
        add_own_queues(connection_, admitted);
        const IndexRange indices = choose_indices(ledger.find(place_.job)->counts.total());
        find_named_tasks(ledger.find(place_.job)->final_index);
        connection_.run(sql::read_job_gate, place_.job).front().read(place_.job_gate);
        if (features_of(tasks_).may_grow) ensure_task_groups(ledger, place_.job);
        place_.group_numbers = groups_for_new_tasks(ledger, place_.job, admitted, throttle_numbers_);
        record(ledger.edit(place_.job), indices, admitted);
        describe_tasks(ledger, place_, tasks_, admitted);
        add_tasks(ledger, place_, tasks_, admitted);
        ledger.audit(
            {AuditAction::add, place_.job, owner_, fmt::format("tasks {}-{}", indices.first, indices.last)});
        return {place_.job, indices.first, indices.last, true};
    }

private:
    [[nodiscard]] std::optional<AddingTask> repeating_task() const {
        return request_.key.empty() ? request_.added_by : std::nullopt;
    }

    std::optional<api::AddedTasks> find_earlier() {
        api::AddedTasks earlier{.id = place_.job};
        if (const db::Rows rows = connection_.run(sql::find_addition_by_key, place_.job, key_);
            !rows.empty()) {
            std::string fingerprint;
            std::string sources;
            rows.front().read(earlier.first, earlier.last, fingerprint, sources);
            if (const auto name = changed_source(parse_sources(sources), tasks_.sources)) {
                fail(ErrorKind::conflict,
                     "key {} belongs to task {}, which runs something else: {} has changed since",
                     quote(request_.key), to_string(Target{place_.job, earlier.first}), quote(*name),
                     Remedy{"use another key"});
            }
            if (fingerprint == fingerprint_) return earlier;
            fail(ErrorKind::conflict, "{} belongs to task {}, which runs something else",
                 request_.key.empty() ? "the request_id" : "key " + quote(request_.key),
                 to_string(Target{place_.job, earlier.first}), Remedy{"use another key"});
        }
        const std::optional<AddingTask> adder = repeating_task();
        if (!adder) return std::nullopt;
        const db::Rows rows = connection_.run(sql::repeat_addition, place_.job, key_, fingerprint_,
                                              adder->index, adder->attempt);
        if (rows.empty()) return std::nullopt;
        rows.front().read(earlier.first, earlier.last);
        return earlier;
    }

    void check_job_takes_tasks(const JobRow& job) {
        const std::int64_t id = number(job.id);
        if (job.last_own_index || gang_of(connection_, job.id))
            fail(ErrorKind::conflict, "job {} has staging or is coupled, so it takes no more tasks", id);
        tasks_.hold = request_.hold || job.openness == Openness::held;
        if (!request_.added_by) {
            if (is_open(job.openness)) return;
            fail(ErrorKind::conflict, "job {} is not open, so only its own tasks can add to it", id,
                 Remedy{"see 'submit --open'"});
        }
        const auto [index, attempt] = *request_.added_by;
        const db::Rows claim = connection_.run(sql::read_adder_claim, job.id, index, attempt);
        const auto pending =
            claim.empty() ? std::nullopt : claim.front().next<std::optional<PendingAction>>();
        if (claim.empty() || pending > PendingAction::hold || index == job.final_index)
            fail(ErrorKind::conflict,
                 "task {} has been stopped or is its job's final task, so it can add no tasks",
                 to_string(Target{job.id, index}));
        tasks_.hold = tasks_.hold || pending == PendingAction::hold;
    }

    /// Returns the first and the last index of the new tasks.
    IndexRange choose_indices(std::int64_t earlier_tasks) {
        const auto highest =
            connection_.run(sql::read_highest_index, place_.job).front().next<std::optional<TaskIndex>>();
        const std::vector<IndexRange> ranges = indices_of(tasks_);
        if (earlier_tasks + size_of(ranges) > limits::tasks_per_job)
            fail(ErrorKind::too_large, "the limit is {} tasks in one job",
                 with_commas(limits::tasks_per_job));
        if (!tasks_.array.empty() && highest >= ranges.front().first)
            refuse("job {} has tasks up to index {}, so the array must start above that", number(place_.job),
                   highest.value_or(0));
        place_.offset = tasks_.array.empty() ? highest.value_or(0) : 0;
        if (ranges.back().last > highest_index - place_.offset)
            fail(ErrorKind::too_large, "job {} has used up its indices", number(place_.job));
        return {place_.offset + ranges.front().first, place_.offset + ranges.back().last};
    }

    void find_named_tasks(std::optional<TaskIndex> final_index) {
        place_.earlier.clear();
        const std::set<std::string_view> names = names_in(tasks_);
        if (names.empty()) return;
        for (db::Row row :
             connection_.run(sql::find_tasks_by_name, place_.job, db::bytea_column(names, std::identity{}))) {
            const auto name = row.next<std::string>();
            row.read(place_.earlier[name]);
            if (place_.earlier[name] == final_index)
                refuse("{} is the job's final task, which no new task can follow or be named as",
                       quote(name));
        }
    }

    void record(const JobRow& job, const IndexRange& indices, const Admitted& admitted) {
        SharedSpec shared = admitted_shared_spec(tasks_, admitted);
        shared.has_one_task = false;
        shared.shared_files.reset();  // Other additions may name the same files.
        const EncodedSharedSpec spec = stored_form(std::move(shared));
        const TaskFeatures features = features_of(tasks_);
        const std::optional<AddingTask> adder = repeating_task();
        connection_.send(sql::add_addition, job.id, indices.first, indices.last, db::bytea(spec.options),
                         db::bytea(spec.secrets), key_, fingerprint_,
                         request_.added_by ? std::optional{request_.added_by->index} : std::nullopt,
                         adder ? std::optional{adder->attempt} : std::nullopt,
                         job.has_details || features.has_details, job.has_task_groups,
                         job.has_retries || features.has_retries, features.is_workflow,
                         !tasks_.parameters.empty(), db::bytea(stored_sources(tasks_)));
    }

    db::Connection& connection_;
    const std::string& owner_;
    NewTasks request_;
    JobDescription tasks_;
    std::map<std::string, std::optional<int>> throttle_numbers_;
    std::string key_;
    std::string fingerprint_;
    Admitted admitted_;
    TaskPlacement place_;
};

}  // namespace

api::AddedTasks add_to_job(Database& database, const std::string& owner, JobId job, NewTasks tasks,
                           const SubmitSettings& settings) {
    Addition addition{database.connection(), owner, job, std::move(tasks)};
    api::AddedTasks added;
    database.change([&](Ledger& ledger) { added = addition.apply(ledger, settings); });
    return added;
}

api::AddedTasks add_for_launcher(Database& database, LauncherId launcher, JobId job, NewTasks tasks,
                                 const SubmitSettings& settings) {
    const auto [index, attempt] = tasks.added_by.value_or(AddingTask{});
    const db::Rows owner = database.connection().run(sql::find_owner_of_claim, job, index, attempt, launcher);
    if (owner.empty()) {
        fail(ErrorKind::conflict, "attempt {} of task {} is not running on this node, so it can add no tasks",
             attempt, to_string(Target{job, index}));
    }
    Requester task{.token = "task " + to_string(Target{job, index}), .protocol = "task"};
    owner.front().read(task.account, task.address);
    database.set_requester(task);
    return add_to_job(database, task.account, job, std::move(tasks), settings);
}

}  // namespace htcgrid::store
