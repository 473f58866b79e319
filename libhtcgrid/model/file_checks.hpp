// The checks of `validate` that concern a job's paths, files and URLs. Each throws.
#pragma once

#include <span>

#include <htcgrid/job.hpp>

namespace htcgrid {

void check_sources(const JobDescription& job);
void check_paths(const JobDescription& job);
void check_inputs(const JobDescription& job, std::span<const IndexRange> indices);
void check_outputs(const JobDescription& job, std::span<const IndexRange> indices);
void check_url_files(const TaskSpec& task);
void check_stages(const JobDescription& job, std::span<const IndexRange> indices);

}  // namespace htcgrid
