// scancel cancels jobs by their ids, or all those that match its options.
#include <set>

#include "cli/slurm/formats.hpp"
#include "cli/slurm/job_records.hpp"
#include "libhtcgrid/base/program.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::string_view scancel_syntax =
    "A,account= b,batch M,clusters= ctld f,full help H,hurry jobname= me n,name= w,nodelist= p,partition= "
    "Q,quiet "
    "s,signal= t,state= usage u,user= v,verbose V,version";

/// Cancelling sends SIGTERM and then SIGKILL, so it can stand in for either.
void check_ends_jobs(const ParsedOptions& options) {
    const Option* const signal = options.find("signal");
    if (signal != nullptr && !is_listed(lower_case(signal->text()), "9 kill sigkill 15 term sigterm"))
        refuse("--signal={} is not supported: a job can only be cancelled", printable(signal->text()));
    for (const std::string& operand : options.operands) {
        if (operand.find('.') != std::string::npos)
            refuse("{} is a step, and only whole jobs can be cancelled", quote(operand));
    }
}

RecordFilter cancel_filter(const ParsedOptions& options) {
    RecordFilter filter = common_filter(options, "state", "account");
    std::ranges::move(options.list("jobname"), std::back_inserter(filter.names));
    for (const std::string& operand : options.operands) {
        const bool has_range = operand.find('[') != std::string::npos;
        for (const std::string& id : has_range ? std::vector{operand} : comma_list(operand))
            filter.jobs.push_back(parse_job_id(id));
    }
    return filter;
}

std::vector<Target> matching_targets(api::Gateway& gateway, RecordFilter filter) {
    const auto is_whole = [](const NamedJob& named) { return named.indices.empty(); };
    const bool takes_whole_jobs =
        filter.states.empty() && filter.hosts.empty() && std::ranges::all_of(filter.jobs, is_whole);
    if (filter.states.empty()) filter.states = {"pending", "running"};
    std::vector<Target> targets;
    const JobRecords listed{gateway, filter};
    for (const JobRecord& record : listed.all()) {
        const JobId job = record.job->status.id;
        if (!takes_whole_jobs)
            std::ranges::move(targets_of({job, record.indices}), std::back_inserter(targets));
        if (takes_whole_jobs && (targets.empty() || targets.back().job != job)) targets.push_back({job});
    }
    return targets;
}

}  // namespace

int scancel(Words words) {
    const ParsedOptions options = parse_command("scancel", words, scancel_syntax);
    check_ends_jobs(options);
    const RecordFilter filter = cancel_filter(options);
    // An option with an empty value, as from a variable that is not set, must not select every job.
    const bool selects = !filter.jobs.empty() || !filter.names.empty() || !filter.states.empty() ||
                         !filter.users.empty() || !filter.partitions.empty() || !filter.accounts.empty() ||
                         !filter.hosts.empty() || options.find("me") != nullptr;
    const auto is_empty = [](const Option& option) {
        return option.value && comma_list(*option.value).empty();
    };
    if (!selects || std::ranges::any_of(options.options, is_empty) ||
        (filter.jobs.empty() && !options.operands.empty()))
        refuse("No job identification provided");
    api::Gateway gateway = running_gateway();
    for (const Target& target : matching_targets(gateway, filter)) gateway.act(target, "cancel");
    return exit_success;
}

}  // namespace htcgrid::slurm
