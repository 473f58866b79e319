// squeue lists the jobs that have not ended.
#include <ranges>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/slurm/formats.hpp"
#include "cli/slurm/job_records.hpp"
#include "libhtcgrid/base/program.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::string_view squeue_syntax =
    "A,account= a,all r,array M,clusters= federation o,format= O,Format= help hide j,jobs= local l,long me "
    "n,name= "
    "noconvert w,nodelist= h,noheader only-job-state p,partition= S,sort= start t,states= usage u,user= "
    "v,verbose V,version";

constexpr const char* usual_queue_format = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
constexpr const char* long_queue_format = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
constexpr const char* start_queue_format = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";

std::string time_left(const JobRecord& job) {
    const Duration limit = job.resources().time;
    return limit == Duration{} ? "UNLIMITED" : short_time(std::max(limit - job.run_time(), Duration{}));
}

std::optional<Timestamp> expected_end(const JobRecord& job) {
    const std::optional<Timestamp> start = job.attempt().started;
    if (job.ended() || !start || job.resources().time == Duration{}) return job.ended();
    return start.value_or(Timestamp{}) + job.resources().time;
}

std::string reason_or_host(const JobRecord& job) {
    const SlurmState state = job.state();
    return is_listed(state.code, "PD F TO OOM") ? fmt::format("({})", state.reason) : job.attempt().host;
}

std::string devices_per_node(const JobRecord& job) {
    const Amount devices = amounts_of(job.resources())[gpu_resource];
    return devices == 0 ? "N/A" : fmt::format("gres:gpu:{}", to_number(devices));
}

const std::vector<Field<JobRecord>>& queue_fields() {
    using Job = const JobRecord&;
    const auto label = [](const char* name) { return [name](Job job) { return job.label(name, "(null)"); }; };
    const auto path = [](const char* stream) {
        return [stream](Job job) { return job.stream_path(stream); };
    };
    static const std::vector<Field<JobRecord>> fields{
        {"%a account", "ACCOUNT",
         [](Job job) { return job.job->status.project.empty() ? "(null)" : job.job->status.project; }},
        {"%A jobid", "JOBID", &JobRecord::raw_id},
        {"%b tres-per-node gres", "TRES_PER_NODE", devices_per_node},
        {"%B batchhost", "EXEC_HOST",
         [](Job job) { return job.attempt().host.empty() ? "n/a" : job.attempt().host; }},
        {"%c mincpus", "MIN_CPUS", [](Job job) { return std::to_string(job.resources().cpus); }},
        {"%C numcpus", "CPUS", [](Job job) { return std::to_string(job.cpus()); }},
        {"%D numnodes", "NODES", [](Job job) { return std::to_string(job.resources().nodes); }},
        {"%e endtime", "END_TIME", [](Job job) { return date_text(expected_end(job), "N/A"); }},
        {"%E dependency", "DEPENDENCY",
         [](Job job) {
             return job.tasks->state == TaskState::waiting ? job.label("dependency", "(null)") : "(null)";
         }},
        {"%f feature", "FEATURES", label("constraint")},
        {"%F arrayjobid", "ARRAY_JOB_ID", [](Job job) { return std::to_string(number(job.job->status.id)); }},
        {"%i jobarrayid", "JOBID", &JobRecord::id},
        {"%j name", "NAME", [](Job job) { return job.job->status.name; }},
        {"%k comment", "COMMENT", label("comment")},
        {"%K arraytaskid", "ARRAY_TASK_ID",
         [](Job job) { return job.is_array() ? job.index_text() : "N/A"; }},
        {"%l timelimit", "TIME_LIMIT",
         [](Job job) {
             return job.resources().time == Duration{} ? "UNLIMITED" : short_time(job.resources().time);
         }},
        {"%L timeleft", "TIME_LEFT", time_left},
        {"%m minmemory", "MIN_MEMORY", [](Job job) { return memory_text(job.resources().memory); }},
        {"%M timeused", "TIME", [](Job job) { return short_time(job.run_time()); }},
        {"%n reqnodes", "REQ_NODES", [](Job job) { return job.label("nodelist"); }},
        {"%N nodelist", "NODELIST", [](Job job) { return job.attempt().host; }},
        {"%o command", "COMMAND", label("command")},
        {"%P partition", "PARTITION", &JobRecord::partition},
        {"%q qos", "QOS", label("qos")},
        {"%Q %p prioritylong priority", "PRIORITY",
         [](Job job) { return std::to_string(job.job->status.priority); }},
        {"%r reason", "REASON", [](Job job) { return std::string{job.state().reason}; }},
        {"%R reasonlist", "NODELIST(REASON)", reason_or_host},
        {"%S starttime", "START_TIME", [](Job job) { return date_text(job.attempt().started, "N/A"); }},
        {"%t statecompact", "ST", [](Job job) { return std::string{job.state().code}; }},
        {"%T state", "STATE", [](Job job) { return std::string{job.state().name}; }},
        {"%u username", "USER", [](Job job) { return job.job->status.owner; }},
        {"%v reservation", "RESERVATION", label("reservation")},
        {"%V submittime", "SUBMIT_TIME", [](Job job) { return date_text(job.job->status.submitted, ""); }},
        {"%W licenses", "LICENSES", label("licenses")},
        {"%y nice", "NICE", [](Job job) { return std::to_string(-job.job->status.priority); }},
        {"%Y schednodes", "SCHEDNODES", [](Job) { return "(null)"; }},
        {"%Z workdir", "WORK_DIR", [](Job job) { return job.job->directory; }},
        {"cluster", "CLUSTER", [](Job) { return "htcgrid"; }},
        {"cpus-per-task", "CPUS_PER_TASK",
         [](Job job) { return job.label("cpus-per-task", std::to_string(job.resources().cpus)); }},
        {"numtasks", "TASKS", [](Job job) { return job.label("ntasks", "1"); }},
        {"stderr", "STDERR", path("stderr")},
        {"stdin", "STDIN", path("stdin")},
        {"stdout", "STDOUT", path("stdout")},
        {"tres-alloc tres", "TRES_ALLOC", [](Job job) { return resources_text(job.resources()); }},
    };
    return fields;
}

std::vector<Column> queue_columns(const ParsedOptions& options) {
    if (const Option* const format = options.find("format")) return letter_columns(format->text());
    if (const Option* const format = options.find("Format")) return named_columns(format->text());
    if (options.find("long") != nullptr) return letter_columns(long_queue_format);
    if (options.find("start") != nullptr) return letter_columns(start_queue_format);
    if (const auto format = environment_variable("SQUEUE_FORMAT")) return letter_columns(*format);
    if (const auto format = environment_variable("SQUEUE_FORMAT2")) return named_columns(*format);
    return letter_columns(usual_queue_format);
}

RecordFilter queue_filter(const ParsedOptions& options) {
    RecordFilter filter = common_filter(options, "states", "account");
    filter.splits_arrays = options.find("array") != nullptr;
    for (const std::string& id : options.list("jobs")) filter.jobs.push_back(parse_job_id(id));
    if (filter.jobs.empty()) filter.ended_within = listed_after_end;
    if (filter.states.empty())
        filter.states = options.find("start") == nullptr ? comma_list("pd,r") : comma_list("pd");
    if (std::ranges::count(filter.states, "all", lower_case) > 0) filter.states.clear();
    return filter;
}

/// Each key is a field's letter, with a minus for descending order. A shorter value comes first, as for
/// numbers.
void sort_records(std::vector<JobRecord>& records, const std::string& keys) {
    const std::vector<std::string> entries = comma_list(keys);
    for (const std::string& key : entries | std::views::reverse) {
        const std::string letter = key.substr(key.starts_with('-') || key.starts_with('+') ? 1 : 0);
        const Field<JobRecord>& field = find_field(queue_fields(), "%" + letter);
        const auto rank = [&](const JobRecord& record) {
            std::string text = letter == "i" ? fmt::format("{:020}{:010}", number(record.job->status.id),
                                                           record.indices.front().first)
                                             : field.value(record);
            return std::pair{text.find_first_of("0123456789") == 0 ? text.size() : 0, std::move(text)};
        };
        key.starts_with('-') ? std::ranges::stable_sort(records, std::greater{}, rank)
                             : std::ranges::stable_sort(records, {}, rank);
    }
}

}  // namespace

int squeue(Words words) {
    const ParsedOptions options = parse_command("squeue", words, squeue_syntax);
    check_no_operands(options);
    const std::vector<Column> columns = queue_columns(options);
    const RecordFilter filter = queue_filter(options);
    api::Gateway gateway = running_gateway();
    const JobRecords listed{gateway, filter};
    if (listed.all().empty() && filter.jobs.size() == 1)
        with_subject([] { return "Invalid job id specified"; },
                     [&] { gateway.status(filter.jobs.front().job); });

    std::vector<JobRecord> records = listed.all();
    std::ranges::stable_sort(
        records, {}, [](const JobRecord& record) { return std::max(record.tasks->state, TaskState::ready); });
    if (const Option* const keys = options.find("sort")) sort_records(records, keys->text());
    const std::vector<std::string> lines = format_lines(columns, queue_fields(), records);
    const auto shown = std::span{lines}.subspan(options.find("noheader") == nullptr ? 0 : 1);
    print_date_if_long(options);
    if (!shown.empty()) cli::print_line(fmt::format("{}", fmt::join(shown, "\n")));
    return exit_success;
}

}  // namespace htcgrid::slurm
