#include "cli/slurm/job_records.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/slurm/formats.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::slurm {
namespace {

struct StateNames {
    std::string_view names;  ///< They are in lower case.
    std::vector<TaskState> states{};
};

/// No job is ever in one of the last entry's states, but programs ask for them.
const auto& known_states() {
    using enum TaskState;
    static const std::array known{
        StateNames{"pending pd", {held, waiting, ready}},
        StateNames{"running r", {running}},
        StateNames{"completed cd", {done}},
        StateNames{"cancelled ca", {cancelled}},
        StateNames{"failed f timeout to out_of_memory oom node_fail nf preempted pr", {failed}},
        StateNames{"boot_fail bf completing cg configuring cf deadline dl requeued rq requeue_fed rf "
                   "requeue_hold rh "
                   "resizing rs resv_del_hold rd revoked rv signaling si special_exit se stage_out so "
                   "stopped st suspended s"}};
    return known;
}

std::vector<TaskState> task_states_for(std::span<const std::string> names) {
    std::vector<TaskState> states;
    for (const std::string& name : names) {
        const auto* const found = std::ranges::find_if(
            known_states(), [&](const StateNames& one) { return is_listed(lower_case(name), one.names); });
        if (found == known_states().end()) refuse("invalid job state specified: {}", printable(name));
        states.insert(states.end(), found->states.begin(), found->states.end());
    }
    return states;
}

SlurmState state_of_failure(std::optional<Reason> reason) {
    if (reason == Reason::time_limit) return {"TIMEOUT", "TO", "TimeLimit"};
    if (reason == Reason::out_of_memory) return {"OUT_OF_MEMORY", "OOM", "OutOfMemory"};
    if (reason == Reason::launcher_lost) return {"NODE_FAIL", "NF", "NodeDown"};
    if (reason == Reason::launcher_stopped) return {"PREEMPTED", "PR"};
    return {"FAILED", "F", reason == Reason::could_not_start ? "JobLaunchFailure" : "NonZeroExitCode"};
}

/// Returns those of the tasks that the user has named.
std::vector<IndexRange> named_among(const IndexRange& tasks, std::span<const NamedJob> named) {
    const auto is_whole = [](const NamedJob& one) { return one.indices.empty(); };
    if (named.empty() || std::ranges::any_of(named, is_whole)) return {tasks};
    std::set<TaskIndex> indices;
    for (const NamedJob& one : named) {
        for (const IndexRange& range : one.indices) {
            const std::optional<IndexRange> near = clip(range, tasks.first, tasks.last);
            for (std::int64_t position = 0; near && position < size_of(*near); ++position) {
                if (contains(tasks, index_at(*near, position))) indices.insert(index_at(*near, position));
            }
        }
    }
    std::vector<IndexRange> ranges;
    std::ranges::transform(indices, std::back_inserter(ranges), only);
    return ranges;
}

std::vector<JobRecord> records_of(const api::ListedJob& job, std::span<const NamedJob> named,
                                  bool splits_arrays) {
    std::vector<JobRecord> records;
    std::map<TaskState, JobRecord> not_started;
    for (const api::ListedTasks& tasks : job.tasks) {
        for (const IndexRange& range : named_among(tasks.indices, named)) {
            if (!tasks.attempt && !splits_arrays) {
                not_started.try_emplace(tasks.state, JobRecord{&job, &tasks})
                    .first->second.indices.push_back(range);
                continue;
            }
            for (std::int64_t position = 0; position < size_of(range); ++position)
                records.push_back({&job, &tasks, {only(index_at(range, position))}});
        }
    }
    for (auto& [state, record] : not_started) records.push_back(std::move(record));
    return records;
}

bool is_among(const std::vector<std::string>& wanted, std::initializer_list<std::string_view> values) {
    return wanted.empty() || std::ranges::find_first_of(wanted, values) != wanted.end();
}

bool passes(const JobRecord& record, const RecordFilter& filter) {
    const SlurmState state = record.state();
    const auto is_state = [&](const std::string& name) {
        return lower_case(name) == lower_case(state.name) || lower_case(name) == lower_case(state.code);
    };
    static const std::string own_uid = std::to_string(::getuid());
    return (filter.states.empty() || std::ranges::any_of(filter.states, is_state)) &&
           is_among(filter.users, {record.job->status.owner, own_uid}) &&
           is_among(filter.partitions, {record.partition(), record.job->site, record.attempt().site}) &&
           is_among(filter.accounts, {record.job->status.project}) &&
           is_among(filter.hosts, {record.attempt().host});
}

/// A job that names no site and has not started is listed in the default partition.
void add_default_partition(api::Gateway& gateway, std::vector<api::ListedJob>& jobs) {
    const auto lacks_site = [](const api::ListedJob& job) {
        return job.site.empty() &&
               std::ranges::any_of(job.tasks, [](const api::ListedTasks& one) { return !one.attempt; });
    };
    if (std::ranges::none_of(jobs, lacks_site)) return;
    const std::vector<SiteInfo> sites = partition_sites(gateway.sites());
    for (api::ListedJob& job : jobs) {
        if (lacks_site(job)) job.site = sites.empty() ? local_site : sites.front().name;
    }
}

}  // namespace

bool JobRecord::is_one_task() const {
    return size_of(indices) == 1;
}

const Attempt& JobRecord::attempt() const {
    static const Attempt none;
    return tasks->attempt && tasks->state >= TaskState::running ? *tasks->attempt : none;
}

std::string JobRecord::label(const std::string& name, const std::string& otherwise) const {
    const auto found = job->labels.find(name);
    return found == job->labels.end() ? otherwise : found->second;
}

std::string JobRecord::id() const {
    const std::int64_t own = number(job->status.id);
    if (!is_array()) return std::to_string(own);
    return is_one_task() ? fmt::format("{}_{}", own, index_text())
                         : fmt::format("{}_[{}]", own, index_text());
}

std::string JobRecord::raw_id() const {
    const JobId own = job->status.id;
    return std::to_string(is_array() && is_one_task() ? workflow::slurm_id_of_task(own, indices.front().first)
                                                      : number(own));
}

std::string JobRecord::index_text() const {
    // Some programs cannot read a step, so the indices of a short range with one are listed.
    constexpr std::int64_t most_to_list = 1000;
    std::vector<IndexRange> runs;
    const auto add = [&](const IndexRange& range) {
        const bool continues =
            !runs.empty() && runs.back().step == 1 && range.step == 1 && range.first - 1 == runs.back().last;
        continues ? static_cast<void>(runs.back().last = range.last) : runs.push_back(range);
    };
    for (const IndexRange& range : indices) {
        const bool is_listed_singly = range.step > 1 && size_of(range) <= most_to_list;
        if (!is_listed_singly) add(range);
        for (std::int64_t position = 0; is_listed_singly && position < size_of(range); ++position)
            add(only(index_at(range, position)));
    }
    std::vector<std::string> texts;
    texts.reserve(runs.size());
    for (const auto& [first, last, step] : runs)
        texts.push_back(first == last
                            ? std::to_string(first)
                            : fmt::format("{}-{}{}", first, last, step == 1 ? "" : fmt::format(":{}", step)));
    const std::string throttle =
        job->max_running && !is_one_task() ? fmt::format("%{}", *job->max_running) : "";
    return fmt::format("{}{}", fmt::join(texts, ","), throttle);
}

SlurmState JobRecord::state() const {
    const bool is_throttled = job->max_running && job->status.counts.running >= *job->max_running;
    switch (tasks->state) {
        case TaskState::held: return {"PENDING", "PD", "JobHeldUser"};
        case TaskState::waiting: return {"PENDING", "PD", "Dependency"};
        case TaskState::ready: return {"PENDING", "PD", is_throttled ? "JobArrayTaskLimit" : "Resources"};
        case TaskState::running: return {"RUNNING", "R"};
        case TaskState::done: return {"COMPLETED", "CD"};
        case TaskState::cancelled:
            return {"CANCELLED", "CA",
                    tasks->reason == Reason::dependency ? "DependencyNeverSatisfied" : "None"};
        case TaskState::failed: break;
    }
    return is_batch_step && tasks->reason == Reason::time_limit ? SlurmState{"CANCELLED", "CA"}
                                                                : state_of_failure(tasks->reason);
}

std::string JobRecord::exit_code() const {
    const std::optional<Reason> reason = tasks->reason;
    if (reason == Reason::out_of_memory) return "0:125";
    if (!has_ended(tasks->state) || tasks->state == TaskState::done) return "0:0";
    if (!is_batch_step && (tasks->state == TaskState::cancelled || reason == Reason::time_limit))
        return "0:0";
    if (const auto signal = attempt().signal) return fmt::format("0:{}", *signal);
    // A task can fail although its program has exited with 0, and some programs look at this alone.
    return fmt::format("{}:0",
                       std::max(attempt().exit_code.value_or(0), tasks->state == TaskState::failed ? 1 : 0));
}

std::string JobRecord::partition() const {
    const std::string asked = label("partition", job->site);
    const bool is_settled = job->labels.contains("partition") && asked.find(',') == std::string::npos;
    return is_settled || attempt().site.empty() ? asked : attempt().site;
}

std::optional<Timestamp> JobRecord::ended() const {
    if (!has_ended(tasks->state)) return std::nullopt;
    return attempt().ended ? attempt().ended : job->status.ended.value_or(job->status.submitted);
}

Duration JobRecord::run_time() const {
    return attempt().started ? cli::time_between(attempt().started, ended()) : Duration{};
}

std::string JobRecord::stream_path(const std::string& stream) const {
    const std::string pattern = label(stream, stream == "stderr" ? label("stdout") : "");
    if (pattern.empty()) return stream == "stdin" ? "/dev/null" : "(null)";
    std::map<char, std::string> values{{'A', std::to_string(number(job->status.id))},
                                       {'n', "0"},
                                       {'t', "0"},
                                       {'s', "batch"},
                                       {'u', job->status.owner},
                                       {'x', job->status.name}};
    if (is_one_task()) {
        values['j'] = values['J'] = raw_id();
        values['a'] = is_array() ? index_text() : workflow::no_array_index;
    }
    if (!attempt().host.empty()) values['N'] = split(attempt().host, '.').front();
    return fs::path{job->directory} / workflow::fill_slurm_pattern(pattern, values);
}

NamedJob parse_job_id(std::string_view text) {
    const std::vector<std::string_view> parts = split(split(text, '.').front(), '_');
    const auto id = to_integer<std::int64_t>(parts.front());
    if (id.value_or(0) <= 0 || parts.size() > 2) refuse("invalid job id {}", quote(text));
    const auto [job, index] = workflow::target_of_slurm_id(id.value_or(0));
    if (index) return {job, {only(*index)}};
    if (parts.size() == 1 || parts.back() == "*") return {job};
    const JobDescription tasks{
        .array = parse_array(replace_all(replace_all(parts.back(), "[", ""), "]", "")).ranges};
    return {job, indices_of(tasks)};
}

RecordFilter common_filter(const ParsedOptions& options, std::string_view state_option,
                           std::string_view account_option) {
    RecordFilter filter{.names = options.list("name"),
                        .states = options.list(state_option),
                        .users = options.list("user"),
                        .partitions = options.list("partition"),
                        .accounts = options.list(account_option)};
    if (const Option* const hosts = options.find("nodelist")) filter.hosts = expand_hosts(hosts->text());
    return filter;
}

JobRecords::JobRecords(api::Gateway& gateway, const RecordFilter& filter) {
    api::ListingRequest request{
        .names = filter.names, .states = task_states_for(filter.states), .ended_within = filter.ended_within};
    if (!filter.states.empty() && request.states.empty()) return;
    std::map<JobId, std::vector<NamedJob>> named;
    for (const NamedJob& one : filter.jobs) {
        request.jobs.push_back(one.job);
        named[one.job].push_back(one);
    }
    jobs_ = gateway.listing(std::move(request));
    add_default_partition(gateway, jobs_);
    for (const api::ListedJob& job : jobs_) {
        for (JobRecord& record : records_of(job, named[job.status.id], filter.splits_arrays)) {
            if (passes(record, filter)) records_.push_back(std::move(record));
        }
    }
}

api::Gateway running_gateway() {
    api::Gateway gateway = api::Gateway::from_environment();
    if (const Home* const home = gateway.transport().home()) cli::ensure_up(*home);
    return gateway;
}

std::vector<SiteInfo> partition_sites(std::vector<SiteInfo> sites) {
    std::erase_if(
        sites, [](const SiteInfo& site) { return !site.is_open() || site.is_reserved || site.is_remote(); });
    return sites;
}

std::vector<Target> targets_of(const NamedJob& named) {
    if (named.indices.empty()) return {{named.job}};
    std::vector<Target> targets;
    for (const IndexRange& range : named.indices) {
        for (std::int64_t position = 0; position < size_of(range); ++position)
            targets.push_back({named.job, index_at(range, position)});
    }
    return targets;
}

}  // namespace htcgrid::slurm
