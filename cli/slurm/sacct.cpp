// sacct lists jobs with their results.
#include <cmath>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/slurm/formats.hpp"
#include "cli/slurm/job_records.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::string_view sacct_syntax =
    "A,accounts= L,allclusters X,allocations a,allusers array b,brief M,clusters= delimiter= E,endtime= "
    "federation "
    "o,format= h,help e,helpformat j,jobs= local name= noconvert N,nodelist= n,noheader p,parsable "
    "P,parsable2 "
    "D,duplicates r,partition= S,starttime= s,state= units= usage u,user= v,verbose V,version";

constexpr const char* usual_accounting_format = "jobid,jobname,partition,account,alloccpus,state,exitcode";

std::string whole_seconds(Duration time) {
    return std::to_string(std::chrono::floor<std::chrono::seconds>(time).count());
}

std::string total_cpu(const JobRecord& job) {
    const Duration time = job.attempt().cpu_time.value_or(Duration{});
    if (time == Duration{} || time >= std::chrono::hours{1}) return full_time(time);
    return fmt::format("{}.{:03}", full_time(time).substr(3), time.count() / 1000 % 1000);
}

std::string peak_memory(const JobRecord& job) {
    const std::optional<std::int64_t> bytes = job.attempt().peak_memory;
    return job.is_batch_step && bytes ? fmt::format("{}K", *bytes / kibibyte) : "";
}

const std::vector<Field<JobRecord>>& accounting_fields() {
    using Job = const JobRecord&;
    using Value = std::function<std::string(Job)>;
    const auto for_step_too = [](const Value& id) {
        return [id](Job job) { return id(job) + (job.is_batch_step ? ".batch" : ""); };
    };
    const auto not_for_step = [](const Value& value) {
        return [value](Job job) { return job.is_batch_step ? "" : value(job); };
    };
    const auto label = [&](const char* name) {
        return not_for_step([name](Job job) { return job.label(name); });
    };
    const Value cpus = [](Job job) { return std::to_string(job.cpus()); };
    const Value nodes = [](Job job) { return std::to_string(job.resources().nodes); };
    const Value submitted = [](Job job) { return date_text(job.job->status.submitted, ""); };
    const Value resources = [](Job job) { return resources_text(job.resources()); };
    static const std::vector<Field<JobRecord>> fields{
        {"account", "Account", [](Job job) { return job.job->status.project; }, 10},
        {"alloccpus", "AllocCPUS", cpus, 10},
        {"allocnodes", "AllocNodes", nodes, 10},
        {"alloctres", "AllocTRES", resources, 10},
        {"avecpu", "AveCPU",
         [](Job job) {
             return job.is_batch_step ? full_time(job.attempt().cpu_time.value_or(Duration{})) : "";
         },
         10},
        {"cluster", "Cluster", [](Job) { return "htcgrid"; }, 10},
        {"comment", "Comment", label("comment"), 14},
        {"cputime", "CPUTime", [](Job job) { return full_time(job.run_time() * job.cpus()); }, 10},
        {"cputimeraw", "CPUTimeRAW", [](Job job) { return whole_seconds(job.run_time() * job.cpus()); }, 10},
        {"elapsed", "Elapsed", [](Job job) { return full_time(job.run_time()); }, 10},
        {"elapsedraw", "ElapsedRaw", [](Job job) { return whole_seconds(job.run_time()); }, 10},
        {"eligible", "Eligible", submitted, 19},
        {"end", "End", [](Job job) { return date_text(job.ended(), "Unknown"); }, 19},
        {"exitcode", "ExitCode", &JobRecord::exit_code, 8},
        {"jobid", "JobID", for_step_too(&JobRecord::id), -12},
        {"jobidraw", "JobIDRaw", for_step_too(&JobRecord::raw_id), -12},
        {"jobname", "JobName", [](Job job) { return job.is_batch_step ? "batch" : job.job->status.name; },
         10},
        {"maxrss", "MaxRSS", peak_memory, 10},
        {"ncpus", "NCPUS", cpus, 10},
        {"nnodes", "NNodes", nodes, 8},
        {"nodelist", "NodeList",
         [](Job job) { return job.attempt().host.empty() ? "None assigned" : job.attempt().host; }, 15},
        {"ntasks", "NTasks", [](Job job) { return job.is_batch_step ? "1" : ""; }, 8},
        {"partition", "Partition", not_for_step(&JobRecord::partition), 10},
        {"qos", "QOS", label("qos"), 10},
        {"reason", "Reason", not_for_step([](Job job) { return std::string{job.state().reason}; }), 22},
        {"reqcpus", "ReqCPUS", cpus, 8},
        {"reqmem", "ReqMem",
         not_for_step([](Job job) { return memory_text(job.resources().memory * job.resources().nodes); }),
         10},
        {"reqnodes", "ReqNodes", nodes, 8},
        {"reqtres", "ReqTRES", not_for_step(resources), 10},
        {"start", "Start", [](Job job) { return date_text(job.attempt().started, "Unknown"); }, 19},
        {"state", "State", [](Job job) { return std::string{job.state().name}; }, 10},
        {"submit", "Submit", submitted, 19},
        {"timelimit", "Timelimit", not_for_step([](Job job) {
             return job.resources().time == Duration{} ? "UNLIMITED" : full_time(job.resources().time);
         }),
         10},
        {"timelimitraw", "TimelimitRaw", not_for_step([](Job job) {
             return std::to_string(std::chrono::ceil<std::chrono::minutes>(job.resources().time).count());
         }),
         12},
        {"totalcpu", "TotalCPU", total_cpu, 10},
        {"user", "User", not_for_step([](Job job) { return job.job->status.owner; }), 9},
        {"workdir", "WorkDir", not_for_step([](Job job) { return job.job->directory; }), 20},
    };
    return fields;
}

struct AccountingColumn {
    const Field<JobRecord>* field;
    int width;
};

/// sacct takes the start of a name for the first field that begins so.
const Field<JobRecord>& accounting_field(const std::string& name) {
    const std::vector<Field<JobRecord>>& fields = accounting_fields();
    const auto found = std::ranges::find_if(fields, [&](const Field<JobRecord>& field) {
        return !name.empty() && std::string_view{field.names}.starts_with(lower_case(name));
    });
    return found == fields.end() ? find_field(fields, name) : *found;
}

/// Converts an amount of memory such as 2048K to the unit of --units.
std::string in_unit(const std::string& amount, std::string_view unit) {
    if (amount.empty() || unit.empty()) return amount;
    const auto bytes = static_cast<double>(parse_size(amount == "0" ? "0M" : amount));
    const double count = bytes / static_cast<double>(parse_size(fmt::format("1{}", unit)));
    return fmt::format("{:.{}f}{}", count, count == std::floor(count) ? 0 : 2, unit);
}

std::vector<AccountingColumn> accounting_columns(const ParsedOptions& options) {
    constexpr int widest = 10'000;
    std::vector<std::string> entries = options.list("format");
    if (options.find("brief") != nullptr) entries.insert(entries.begin(), {"jobid", "state", "exitcode"});
    if (entries.empty())
        entries = comma_list(environment_variable("SACCT_FORMAT").value_or(usual_accounting_format));
    std::vector<AccountingColumn> columns;
    for (const std::string& entry : entries) {
        const std::vector<std::string_view> parts = split(entry, '%');
        const Field<JobRecord>& field = accounting_field(std::string{parts.front()});
        const int width =
            parts.size() > 1 ? std::clamp(to_integer<int>(parts.back()).value_or(0), -widest, widest) : 0;
        columns.push_back({&field, width == 0 ? field.width : width});
    }
    return columns;
}

class AccountingTable {
public:
    explicit AccountingTable(const ParsedOptions& options)
        : columns_{accounting_columns(options)},
          ends_with_delimiter_{options.find("parsable") != nullptr},
          is_parsable_{ends_with_delimiter_ || options.find("parsable2") != nullptr} {
        if (const Option* const delimiter = options.find("delimiter")) delimiter_ = delimiter->text();
        if (const Option* const unit = options.find("units")) unit_ = unit->text();
        if (!unit_.empty() && !is_listed(unit_, "K M G T")) refuse("--units takes K, M, G or T");
        if (options.find("noheader") != nullptr) return;
        add_line([](const AccountingColumn& column) { return std::string{column.field->header}; });
        if (!is_parsable_)
            add_line([](const AccountingColumn& column) { return std::string(std::abs(column.width), '-'); });
    }

    void add(const JobRecord& record) {
        add_line([&](const AccountingColumn& column) {
            return in_unit(column.field->value(record),
                           is_listed(column.field->names, "maxrss reqmem") ? unit_ : "");
        });
    }

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    void add_line(const std::function<std::string(const AccountingColumn&)>& cell) {
        for (const AccountingColumn& column : columns_) {
            std::string value = printable(cell(column));
            if (is_parsable_) {
                text_ += value + (ends_with_delimiter_ || &column != &columns_.back() ? delimiter_ : "");
                continue;
            }
            const auto width = static_cast<std::size_t>(std::abs(column.width));
            if (cli::first_characters(value, width) != value)
                value = std::string{cli::first_characters(value, width - 1)} + "+";
            text_ += fit_to_column(value, {.width = width, .is_right_aligned = column.width > 0}) + " ";
        }
        text_ += '\n';
    }

    std::vector<AccountingColumn> columns_;
    bool ends_with_delimiter_;
    bool is_parsable_;
    std::string delimiter_ = "|";
    std::string unit_;
    std::string text_;
};

RecordFilter accounting_filter(const ParsedOptions& options, Timestamp now) {
    RecordFilter filter = common_filter(options, "state", "accounts");
    filter.splits_arrays = options.find("array") != nullptr;
    for (const std::string& id : options.list("jobs")) filter.jobs.push_back(parse_job_id(id));
    if (const Option* const start = options.find("starttime")) {
        filter.ended_within = now - parse_date(start->text(), now);
    } else if (filter.jobs.empty()) {
        filter.ended_within = now - parse_date("midnight", now);
    }
    return filter;
}

}  // namespace

int sacct(Words words) {
    const ParsedOptions options = parse_command("sacct", words, sacct_syntax);
    check_no_operands(options);
    if (options.find("helpformat") != nullptr) {
        for (const Field<JobRecord>& field : accounting_fields()) cli::print_line(field.header);
        return exit_success;
    }
    AccountingTable table{options};
    const Timestamp now = time_now();
    const Option* const end_option = options.find("endtime");
    const bool has_end = end_option != nullptr && lower_case(end_option->text()) != "now";
    const Timestamp end = has_end ? parse_date(end_option->text(), now) : Timestamp::max();
    const RecordFilter filter = accounting_filter(options, now);
    api::Gateway gateway = running_gateway();
    const JobRecords listed{gateway, filter};
    for (JobRecord record : listed.all()) {
        if (std::chrono::floor<std::chrono::seconds>(record.job->status.submitted) > end) continue;
        table.add(record);
        record.is_batch_step = true;
        if (options.find("allocations") == nullptr && record.attempt().started) table.add(record);
    }
    cli::print(table.text());
    return exit_success;
}

}  // namespace htcgrid::slurm
