// From the options of `submit` and `run` to a job description, checked against this machine's files.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/api/gateway.hpp"

namespace htcgrid::cli {

struct SubmitOptions {
    JobDescription job;  ///< With the options that need no further work.
    std::optional<std::string> each_line;
    std::optional<std::string> commands;
    std::optional<std::string> file;
    std::optional<std::string> program;  ///< Of the catalogue.
    std::vector<std::string> after;
    std::vector<std::string> after_any;
    std::vector<std::string> variables;
    std::vector<std::string> inputs;
    std::set<std::string> given;  ///< The names of the options, since one may restate a default.
    bool clean_environment = false;
    bool at_front_end = false;
    bool dry_run = false;
    bool json = false;
};

/// A description that lacks only its parents and the digests of its files.
struct Submission {
    JobDescription job;
    std::vector<fs::path> input_sources;  ///< One for each of job.inputs.
    bool feeds_stdin = false;             ///< Every task gets a copy of our standard input.
    bool is_dry_run = false;
    std::optional<std::string> plan;       ///< For a job whose tasks differ.
    std::optional<std::string> script;     ///< Which is to be its standard input.
    std::string queue;                     ///< That a script asks for.
    std::vector<std::string> after_names;  ///< Likewise.
    bool runs_here = false;                ///< Its tasks see this machine's files.
};

/// From the options alone.
[[nodiscard]] Submission submission_from_options(const SubmitOptions& options, api::Gateway& gateway);

/// Whether a job may run where this machine's files are not seen, and why.
enum class Distance { here, remote_site, remote_gateway };
[[nodiscard]] Distance distance_of(const JobDescription& job, api::Gateway& gateway);

/// Absolute, from the current one.
[[nodiscard]] std::string task_directory(const JobDescription& job);
/// At a remote site a relative directory starts at the home.
[[nodiscard]] std::string from_home(const std::string& directory);
/// The umask, the ulimits and the variables. Remote tasks get none of ours unasked. Those of a file come over
/// ours.
void add_surroundings(Submission& submission, const SubmitOptions& options, bool is_local);

/// In complete.cpp. Starts the gateway if need be, uploads the files and finds the parents.
void complete(api::Gateway& gateway, Submission& submission, const SubmitOptions& options);
[[nodiscard]] api::Submitted send(api::Gateway& gateway, Submission submission);

/// Several only for the file of a multijob. Bad input starts and submits nothing: a local gateway is not
/// touched, and a remote one is at most asked about the user's account.
[[nodiscard]] std::vector<Submission> prepare_submissions(const SubmitOptions& options,
                                                          api::Gateway& gateway);

/// Adds the files at these paths, which are relative to the job's directory, to its inputs.
void add_inputs(Submission& submission, const std::vector<std::string>& paths);

}  // namespace htcgrid::cli
