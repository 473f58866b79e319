// The groups of options that describe a job, which several commands share.
#pragma once

#include "cli/main/grammar.hpp"

namespace htcgrid::cli {

template <class Limit>
Limit above_zero(Limit limit) {
    if (limit == Limit{}) refuse("the limit must be above 0", Remedy{"for no limit, leave the option out"});
    return limit;
}

CLI::Option* add_shell_option(CLI::App& app, JobDescription& job);
void add_time_limit_option(CLI::App& app, Text help, JobDescription& job);
void add_variables_option(CLI::App& app, std::vector<std::string>& variables);
void add_resource_options(CLI::App& app, JobDescription& job, Text heading);
void add_container_options(CLI::App& app, JobDescription& job);
/// Adds the options that update and retry take from a submission.
void add_change_options(CLI::App& app, SubmitOptions& options);
void add_allocation_options(CLI::App& app, JobDescription& job);
void add_placement_options(CLI::App& app, JobDescription& job);
void add_parent_options(CLI::App& app, SubmitOptions& options);
void add_scheduling_options(CLI::App& app, SubmitOptions& options);
void add_environment_options(CLI::App& app, SubmitOptions& options);

template <class Name>
void add_software_options(CLI::App& app, Name& program, JobDescription& job) {
    add_text_option(app, "--program", "NAME[@VERSION]",
                    "A program that is registered with 'htcgrid site program'. Only sites that have it are "
                    "used. NAME@2.1+ means version 2.1 or later",
                    program);
    add_text_option(app, "--arch", "NAME",
                    "Use only sites with this processor architecture, such as x86_64 or aarch64",
                    job.architecture);
}

}  // namespace htcgrid::cli
