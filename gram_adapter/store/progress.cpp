#include "gram_adapter/store/progress.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/grid_jobs.sql.hpp"

namespace htcgrid::store {
namespace {

struct JobFacts {
    TaskIndex last_own_index = highest_index;
    StageFacts stages;
    bool has_unsuccessful_tasks = false;  // Some task failed or was cancelled.
};

void read_facts(db::Row& row, std::optional<JobFacts>& facts) {
    const auto last_own_index = row.next<std::optional<TaskIndex>>();
    TaskCounts counts;
    read_counts(row, counts);
    if (!facts) {
        facts = {.last_own_index = last_own_index.value_or(highest_index),
                 .stages = {.own = counts},
                 .has_unsuccessful_tasks = counts.failed + counts.cancelled > 0};
    }
    const auto index = row.next<std::optional<TaskIndex>>();
    if (!index) return;
    TaskLifecycle task;
    row.read(task.state, task.attempts);
    StageFacts& stages = facts->stages;
    --count_in(stages.own, task.state);
    switch (stage_at(*index, facts->last_own_index)) {
        case Stage::stage_in: stages.stage_in = task; break;
        case Stage::stage_out: stages.stage_out = task; break;
        default: stages.clean_up = task;
    }
}

std::optional<TaskStatus> first_task(db::Connection& connection, JobId job, TaskIndex from,
                                     std::optional<TaskState> state) {
    TaskPage page = read_tasks(connection, job, {.from = from, .limit = 1, .state = state});
    return page.tasks.empty() ? std::nullopt : std::optional{std::move(page.tasks.front())};
}

/// Finds the failed transfer in what htcgrid-stage wrote to its standard error.
void add_stage_error(db::Connection& connection, JobId job, const TaskStatus& task, JobFault& fault) {
    for (db::Row row : connection.run(sql::read_stage_error, job, task.index, task.attempts)) {
        const std::vector<std::string> command =
            read_own_spec(connection, job, task.index).value_or(TaskSpec{}).command;
        if (command.empty()) return;
        const auto error_text = ChunkReader{}.read(row, 0);
        for (const Transfer& transfer :
             parse_stage_arguments({command.begin() + 1, command.end()}).transfers) {
            const std::size_t start = error_text.find(describe_failure(transfer));
            if (start == std::string::npos) continue;
            fault.transfer = transfer;
            fault.description = printable(split(std::string_view{error_text}.substr(start), '\n').front());
            return;
        }
    }
}

JobFault fault_of(db::Connection& connection, JobId job, const TaskStatus& task, Stage stage) {
    JobFault fault{.stage = stage,
                   .reason = task.reason.value_or(Reason::cancelled),
                   .description = "the job was cancelled"};
    if (task.history.empty()) return fault;
    const Attempt& attempt = task.history.back();
    fault.at = attempt.ended;
    if (task.state == TaskState::cancelled) return fault;
    fault.description =
        fmt::format("the {} {}", stage == Stage::run ? "program" : name_of(stage), describe_ending(attempt));
    if (stage != Stage::run) {
        add_stage_error(connection, job, task, fault);
    } else if (fault.reason == Reason::could_not_start) {
        const JobDescription spec = job_with_defaults(read_shared_spec(connection, {job}).defaults);
        const std::string program = spec.command.empty() ? "" : spec.command.front();
        const std::array<std::pair<const char*, std::string>, 5> paths{{{"directory", spec.directory},
                                                                        {"stdin", spec.stdin_path},
                                                                        {"stdout", spec.stdout_path},
                                                                        {"stderr", spec.stderr_path},
                                                                        {"executable", program}}};
        for (const auto& [attribute, path] : paths) {
            // The path of an attempt from schema 9 was taken from its detail, so it is as `quote` has shown
            // it.
            const bool is_at_fault =
                path == attempt.detail_path || quote(path) == "'" + attempt.detail_path + "'";
            if (path.empty() || !is_at_fault) continue;
            fault.bad_path = {attribute, path};
            fault.is_path_forbidden = attempt.detail_code == DetailCode::forbidden_path;
            break;
        }
    }
    return fault;
}

void add_unsuccessful_tasks(db::Connection& connection, JobId job, JobFacts& facts, Progress& progress) {
    StageFacts& stages = facts.stages;
    const auto note_run = [&](const TaskStatus& task) {
        if (task.attempts > 0 && task.reason != Reason::could_not_start) stages.has_run = true;
    };
    if (const auto failed =
            stages.own.failed > 0 ? first_task(connection, job, 1, TaskState::failed) : std::nullopt) {
        note_run(*failed);
        constexpr int signal_base = 128;
        progress.exit_code = failed->signal ? signal_base + *failed->signal : failed->exit_code;
    }
    const bool has_stopped = stages.own.ended() == stages.own.total() ||
                             (stages.stage_in && stages.stage_in->state > TaskState::done);
    if (!has_stopped) return;
    for (const auto index :
         connection.run(sql::find_faulty_task, job, facts.last_own_index).first_column<TaskIndex>()) {
        const auto task = first_task(connection, job, index, std::nullopt);
        if (!task) continue;
        const Stage stage = stage_at(index, facts.last_own_index);
        if (stage == Stage::run) note_run(*task);
        progress.fault = fault_of(connection, job, *task, stage);
        stages.has_fault = true;
    }
}

Progress progress_of(db::Connection& connection, JobId job, JobFacts facts) {
    Progress progress;
    const TaskCounts& own = facts.stages.own;
    facts.stages.has_run = own.running + own.done > 0;
    if (own.done == own.total()) progress.exit_code = 0;
    if (facts.has_unsuccessful_tasks) add_unsuccessful_tasks(connection, job, facts, progress);
    progress.milestones = milestones_of(facts.stages);
    if (own.ended() < own.total()) progress.exit_code.reset();
    if (progress.milestones.back().phase != Phase::failed) progress.fault.reset();
    return progress;
}

}  // namespace

std::vector<Progress> read_progress(db::Connection& connection, std::span<const JobId> jobs) {
    std::vector<Progress> all;
    if (jobs.empty()) return all;
    std::vector<std::optional<JobFacts>> facts(jobs.size());
    for (db::Row row : connection.run(sql::read_stage_facts, db::column(jobs)))
        read_facts(row, facts.at(row.next<std::size_t>() - 1));
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        const std::optional<JobFacts>& found = facts[i];
        all.push_back(found ? progress_of(connection, jobs[i], *found)
                            : failed_with({.description = "the job was purged"}));
    }
    return all;
}

}  // namespace htcgrid::store
