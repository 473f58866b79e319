// Turns the options of `submit` and `run` into a job description, checked against this machine's files.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/outputs_of_parents.hpp"

namespace htcgrid::cli {

struct SubmitOptions {
    JobDescription job;  ///< Holds the options that map directly to a field of the job.
    std::optional<std::string> each_line;
    std::optional<std::string> commands;
    std::optional<std::string> tasks;
    std::optional<std::string> file;
    std::optional<std::string> into;
    std::optional<std::string> program;  ///< The name of a program in the sites' catalogues.
    std::vector<std::string> after;
    std::vector<std::string> after_any;
    std::vector<std::string> after_each;
    std::optional<std::string> resume;
    std::vector<std::string> params;
    std::vector<std::string> tables;
    std::vector<std::string> variables;
    std::vector<std::string> inputs;
    std::string inputs_option = "--input";  ///< What the command calls the option that gives `inputs`.
    std::set<std::string> given;     ///< The names of the given options, since one may restate a default.
    std::vector<std::string> order;  ///< The same names in the order of the command line, with repeats.
    bool clean_environment = false;
    /// Whether `into` is the calling task's own job. The gateway may then be out of reach.
    bool is_into_own_job = false;
    bool at_front_end = false;
    bool dry_run = false;
    bool json = false;

    /// Whether the job starts later, so that its files may not exist yet.
    [[nodiscard]] bool starts_later() const {
        return !after.empty() || !after_any.empty() || !after_each.empty() || job.hold;
    }
};

/// The resources that the options name, even where they restate a default.
[[nodiscard]] TaskResources given_resources(const SubmitOptions& options);

/// A job description that lacks only its parents and the digests of its files.
struct Submission {
    JobDescription job;
    std::vector<fs::path> input_sources;  ///< The local path of each of job.inputs.
    bool copies_stdin = false;            ///< Every task gets a copy of our standard input.
    bool is_dry_run = false;
    bool has_sources =
        false;  ///< Whether job.sources has been filled in, so that it need not be searched for.
    std::optional<std::string> script;     ///< A batch script to upload as the job's standard input.
    std::vector<std::string> after_names;  ///< Patterns for the names of jobs that the script waits for.
    bool runs_here = false;                ///< Whether the tasks see this machine's files.
};

[[nodiscard]] api::OutputReaders output_readers_of(const Submission& submission);

/// Builds the submission from the options alone, without --file.
[[nodiscard]] Submission submission_from_options(const SubmitOptions& options, api::Gateway& gateway);

/// Whether a job may run where this machine's files are not seen, and why.
enum class Locality { here, remote_site, remote_gateway };
[[nodiscard]] Locality locality_of(const JobDescription& job, api::Gateway& gateway);

/// Returns the job's directory, made absolute from the current one.
[[nodiscard]] std::string task_directory(const JobDescription& job);
/// Makes the paths of a container absolute, from that directory.
void anchor_container(std::optional<Container>& container, const fs::path& directory);
/// Puts ~/ before a relative directory, which at a remote site starts at the user's home.
[[nodiscard]] std::string relative_to_home(const std::string& directory);
/// Gives the job this process's umask, ulimits and variables. Remote tasks get no ulimits, and only the
/// variables of --env. Variables that a job file sets override inherited ones.
void add_process_context(Submission& submission, const SubmitOptions& options, bool is_local);

/// Starts the gateway if need be, uploads the files and finds the parents. See send.cpp.
void complete_submission(api::Gateway& gateway, Submission& submission, const SubmitOptions& options);
[[nodiscard]] api::Submitted send_submission(api::Gateway& gateway, Submission submission);

/// Returns one submission, or several for the file of a multijob. Bad input starts and submits nothing: a
/// local gateway is not touched, and a remote one is at most asked about the user's account.
[[nodiscard]] std::vector<Submission> prepare_submissions(const SubmitOptions& options,
                                                          api::Gateway& gateway);

/// Adds the files at these paths, which are relative to the job's directory, to its inputs.
void add_inputs(Submission& submission, const std::vector<std::string>& paths);

}  // namespace htcgrid::cli
