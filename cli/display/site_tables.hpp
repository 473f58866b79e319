// Formats sites and partitions as tables.
#pragma once

#include <span>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::cli {

/// Returns text such as "8 cores, 16G, 1 GPU".
[[nodiscard]] std::string format_node(const ResourceSet& node);

[[nodiscard]] std::vector<TableRow> site_rows(std::span<const SiteInfo> sites);
[[nodiscard]] std::vector<TableRow> partition_rows(std::span<const PartitionInfo> partitions);

}  // namespace htcgrid::cli
