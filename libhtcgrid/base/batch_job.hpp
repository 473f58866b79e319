// Tells from a scheduler's variables whether this process runs in a batch job that its user has submitted.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

struct BatchJobId {
    std::string scheduler;  ///< It is a value of a site's setting `scheduler`.
    std::string number;
    std::string cluster{};  ///< Clusters that share a file system give out the same numbers.

    /// Returns text such as "slurm 17 north".
    [[nodiscard]] std::string text() const;
    [[nodiscard]] static BatchJobId from_text(std::string_view text);
};

struct EnclosingBatchJob {
    BatchJobId id;
    int nodes = 1;
    std::string array_index{};  ///< It is set where the elements of an array have one number.
    /// It is false in a shell that only holds the allocation, as that of salloc on a login node does.
    bool is_on_its_node = true;
};

/// Returns nothing within one of htcgrid's tasks, whose batch job is not its own.
[[nodiscard]] std::optional<EnclosingBatchJob> enclosing_batch_job(
    const Environment& variables = current_environment());

}  // namespace htcgrid
