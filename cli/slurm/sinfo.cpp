// sinfo lists the sites as partitions.
#include <set>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/slurm/formats.hpp"
#include "cli/slurm/job_records.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "workflow/batch/site_fit.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::string_view sinfo_syntax =
    "a,all M,clusters= e,exact o,format= O,Format= help hide local l,long N,Node noconvert h,noheader "
    "p,partition= "
    "r,responding s,summarize usage v,verbose V,version";

struct SiteRecord {
    SiteInfo site;
    bool is_default = false;
    int busy_cores = 0;

    [[nodiscard]] int nodes() const { return site.max_nodes.value_or(1); }
    [[nodiscard]] std::int64_t cores() const {
        return std::max<std::int64_t>(std::int64_t{nodes()} * site.node.cores, busy_cores);
    }
    [[nodiscard]] int busy_nodes() const {
        return std::min(nodes(), (busy_cores + site.node.cores - 1) / site.node.cores);
    }
    [[nodiscard]] std::string hosts() const {
        return site.definition ? site.name : std::string{split(host_name(), '.').front()};
    }

    [[nodiscard]] std::string state(const char* mixed, const char* full) const {
        if (busy_cores == 0) return "idle";
        return busy_cores < cores() ? mixed : full;
    }
};

std::string generic_resources_of(const SiteRecord& record) {
    std::vector<std::string> entries;
    for (const auto& [name, amount] : record.site.node.named) {
        if (amount > 0)
            entries.push_back(fmt::format("{}:{}", name == gpu_resource ? "gpu" : name, to_number(amount)));
    }
    return entries.empty() ? "(null)" : fmt::format("{}", fmt::join(entries, ","));
}

const std::vector<Field<SiteRecord>>& site_fields() {
    using Site = const SiteRecord&;
    static const std::vector<Field<SiteRecord>> fields{
        {"%a available", "AVAIL", [](Site one) { return one.site.problem ? "down" : "up"; }},
        {"%A nodeai", "NODES(A/I)",
         [](Site one) { return fmt::format("{}/{}", one.busy_nodes(), one.nodes() - one.busy_nodes()); }},
        {"%c cpus", "CPUS", [](Site one) { return std::to_string(one.site.node.cores); }},
        {"%C cpusstate", "CPUS(A/I/O/T)",
         [](Site one) {
             return fmt::format("{}/{}/0/{}", one.busy_cores, one.cores() - one.busy_cores, one.cores());
         }},
        {"%d disk", "TMP_DISK", [](Site) { return "0"; }},
        {"%D nodes", "NODES", [](Site one) { return std::to_string(one.nodes()); }},
        {"%E reason", "REASON", [](Site) { return "none"; }},
        {"%f features", "AVAIL_FEATURES", [](Site) { return "(null)"; }},
        {"%F nodeaiot", "NODES(A/I/O/T)",
         [](Site one) {
             return fmt::format("{}/{}/0/{}", one.busy_nodes(), one.nodes() - one.busy_nodes(), one.nodes());
         }},
        {"%g groups", "GROUPS", [](Site) { return "all"; }},
        {"%G gres", "GRES", generic_resources_of},
        {"%h oversubscribe", "OVERSUBSCRIBE", [](Site) { return "NO"; }},
        {"%l time", "TIMELIMIT",
         [](Site one) {
             return one.site.longest_task() ? short_time(one.site.longest_task().value_or(Duration{}))
                                            : "infinite";
         }},
        {"%L defaulttime", "DEFAULTTIME", [](Site) { return "n/a"; }},
        {"%m memory", "MEMORY", [](Site one) { return std::to_string(one.site.node.memory / mebibyte); }},
        {"%n nodehost", "HOSTNAMES", &SiteRecord::hosts},
        {"%N nodelist", "NODELIST", &SiteRecord::hosts},
        {"%p prioritytier", "PRIO_TIER", [](Site) { return "1"; }},
        {"%P partition", "PARTITION", [](Site one) { return one.site.name + (one.is_default ? "*" : ""); }},
        {"%r root", "ROOT", [](Site) { return "no"; }},
        {"%R partitionname", "PARTITION", [](Site one) { return one.site.name; }},
        {"%s size", "JOB_SIZE",
         [](Site one) { return one.nodes() == 1 ? "1" : fmt::format("1-{}", one.nodes()); }},
        {"%t statecompact", "STATE", [](Site one) { return one.state("mix", "alloc"); }},
        {"%T statelong", "STATE", [](Site one) { return one.state("mixed", "allocated"); }},
        {"%V cluster", "CLUSTER", [](Site) { return "htcgrid"; }},
        {"%w weight", "WEIGHT", [](Site) { return "1"; }},
        {"%z socketcorethread", "S:C:T", [](Site one) { return fmt::format("{}:1:1", one.site.node.cores); }},
    };
    return fields;
}

std::vector<Column> site_columns(const ParsedOptions& options, std::span<const SiteRecord> records) {
    if (const Option* const format = options.find("format")) return letter_columns(format->text());
    if (const Option* const format = options.find("Format")) return named_columns(format->text());
    std::size_t width = std::string_view{"PARTITION"}.size();
    for (const SiteRecord& record : records) width = std::max(width, record.site.name.size() + 1);
    if (options.find("summarize") != nullptr)
        return letter_columns(fmt::format("%{}P %.5a %.10l %.16F %N", width));
    const bool is_long = options.find("long") != nullptr;
    if (options.find("Node") != nullptr) {
        return letter_columns(fmt::format("%{0}N %.6D %.{0}P {1}", width,
                                          is_long ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t"));
    }
    if (is_long)
        return letter_columns(fmt::format("%{}P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N", width));
    return letter_columns(
        environment_variable("SINFO_FORMAT").value_or(fmt::format("%{}P %.5a %.10l %.6D %.6t %N", width)));
}

}  // namespace

int sinfo(Words words) {
    const ParsedOptions options = parse_command("sinfo", words, sinfo_syntax);
    check_no_operands(options);
    const std::vector<std::string> wanted = options.list("partition");
    const Overview view = running_gateway().info();
    std::vector<SiteRecord> records;
    for (bool is_first = true; const SiteInfo& site : partition_sites(view.sites)) {
        const auto queue = std::ranges::find(view.load.queues, site.name, &QueueLoad::name);
        SiteRecord record{site, std::exchange(is_first, false),
                          queue == view.load.queues.end() ? 0 : queue->slots.busy};
        const auto is_it = [&](const std::string& name) { return workflow::has_queue(site, name); };
        if (wanted.empty() || std::ranges::any_of(wanted, is_it)) records.push_back(std::move(record));
    }
    const std::vector<std::string> lines =
        format_lines(site_columns(options, records), site_fields(), records);
    print_date_if_long(options);
    std::set<std::string_view> printed;
    for (const std::string& line : std::span{lines}.subspan(options.find("noheader") == nullptr ? 0 : 1)) {
        if (printed.insert(line).second) cli::print_line(line);
    }
    return exit_success;
}

}  // namespace htcgrid::slurm
