#include "cli/display/site_tables.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

std::string in_whole_seconds(std::optional<Duration> time) {
    return time ? format_duration(std::chrono::floor<std::chrono::seconds>(std::max(*time, Duration{})))
                : "-";
}

std::string remark_on(const SiteInfo& site) {
    if (site.problem) return *site.problem;
    if (!site.is_checked) return "its scheduler has not been asked yet";
    if (site.is_reserved && !site.is_remote()) return fmt::format("only for --site {}", site.name);
    if (!site.definition) return "";
    std::vector<std::string> remarks;
    if (site.definition->traits().sends_files) remarks.emplace_back("no shared files");
    if (!site.definition->ssh.empty()) remarks.push_back("through ssh to " + site.definition->ssh);
    if (site.definition->is_shared) remarks.emplace_back("shared");
    if (const auto budget = site.definition->core_hours)
        remarks.push_back(fmt::format("{:.2f} of {} core-hours spent", site.core_hours_spent, *budget));
    return fmt::format("{}", fmt::join(remarks, "; "));
}

std::string remark_on(const PartitionInfo& partition) {
    std::vector<std::string> remarks;
    if (partition.job) remarks.push_back(fmt::format("for job {}", number(*partition.job)));
    if (partition.state == PartitionState::running && partition.launchers < partition.nodes && !partition.job)
        remarks.push_back(fmt::format("{} of its launchers are connected", partition.launchers));
    if (partition.site == manual_site && partition.launchers == 0 && partition.state != PartitionState::ended)
        remarks.emplace_back("a ticket with no launcher connected");
    if (partition.group.is_reserved && partition.site == local_site)
        remarks.push_back("only for --site " + partition.site);
    for (const auto& [host, time_left, owner] : partition.quarantined)
        remarks.push_back(fmt::format("{} is quarantined for {}", host, in_whole_seconds(time_left)));
    for (const std::string& text : {partition.reason, partition.note}) {
        if (!text.empty()) remarks.push_back(text);
    }
    return fmt::format("{}", fmt::join(remarks, "; "));
}

}  // namespace

std::string format_node(const ResourceSet& node) {
    if (node.cores == 0) return "-";
    std::string text = count_of(node.cores, "core");
    if (node.memory > 0) text += ", " + format_size(node.memory);
    for (const auto& [name, amount] : node.named) text += ", " + describe_amount(name, amount);
    return text;
}

std::vector<TableRow> site_rows(std::span<const SiteInfo> sites) {
    std::vector<TableRow> rows{{"SITE", "SCHEDULER", "QUEUE", "NODE", "PARTITIONS", "TIME LIMIT", "NOTE"}};
    for (const SiteInfo& site : sites) {
        const std::optional<SiteDefinition>& definition = site.definition;
        rows.push_back(
            {site.name, site.scheduler, definition ? or_dash(definition->queue) : "-", format_node(site.node),
             definition
                 ? fmt::format("{}, each {}", definition->max_partitions, count_of(definition->nodes, "node"))
                 : "-",
             in_whole_seconds(site.time_limit), remark_on(site)});
    }
    return rows;
}

std::vector<TableRow> partition_rows(std::span<const PartitionInfo> partitions) {
    std::vector<TableRow> rows{{"PARTITION", "SITE", "STATE", "BATCH JOB", "OWNER", "PROJECT", "NODES",
                                "BUSY", "TASKS", "TIME LEFT", "NOTE"}};
    for (const PartitionInfo& partition : partitions) {
        const bool is_batch = partition.nodes > 0;
        rows.push_back(
            {std::to_string(number(partition.id)), partition.site,
             std::string{partition.has_failed ? "failed" : name_of(partition.state)},
             is_batch ? or_dash(partition.handle) : "-", partition.group.owner.value_or("(shared)"),
             or_dash(partition.group.project.value_or("")),
             std::to_string(is_batch ? partition.nodes : partition.launchers),
             partition.launchers == 0 ? "-"
                                      : fmt::format("{}/{}", partition.used.cores, partition.capacity.cores),
             with_commas(partition.finished_tasks), in_whole_seconds(partition.time_left),
             remark_on(partition)});
    }
    return rows;
}

}  // namespace htcgrid::cli
