// The description of a job, as a user submits it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace htcgrid {

enum class JobId : std::int64_t {};
using TaskIndex = std::int32_t;
using Duration = std::chrono::microseconds;

/// A job, or one of its tasks.
struct Target {
    JobId job{};
    std::optional<TaskIndex> index{};
};

/// The indices first, first + step, and so on up to last.
struct IndexRange {
    TaskIndex first = 1;
    TaskIndex last = 1;
    TaskIndex step = 1;
    friend bool operator==(const IndexRange&, const IndexRange&) = default;
};

enum class NodeMode {
    vn,  ///< Tasks share a node, core by core.
    co,  ///< A task has its node to itself.
};

/// What each task needs. Zero memory or time means no limit.
struct Resources {
    int cpus = 1;
    std::int64_t memory = 0;  ///< It is in bytes.
    int gpus = 0;
    Duration time{};
    NodeMode mode = NodeMode::vn;
    int nodes = 1;
};

/// A signal for a task's first process, some time before its time limit or the end of its partition.
struct Warning {
    int signal = 0;
    Duration before{};
};

/// A file that is placed in a task's scratch directory.
struct InputFile {
    std::string name{};    ///< The file's path, relative to the scratch directory.
    std::string digest{};  ///< The digest that Client::upload returned.
    bool executable = false;
    std::optional<TaskIndex> task{};  ///< The one task that gets it; by default all do.
};

/// Within a job, task `child` starts only once task `parent` is done.
struct Edge {
    TaskIndex parent = 0;
    TaskIndex child = 0;
};

/// A file to copy between two URLs: file, http, https or gsiftp. A final / names a directory.
struct Transfer {
    std::string from{};
    std::string to{};
    bool executable = false;
    /// These two are the subject names to expect of GridFTP servers that have no host certificate.
    std::string from_subject{};
    std::string to_subject{};
};

enum class Stage { stage_in, run, stage_out, clean_up };

/// Options for a job that was written in one of GRAM's languages. Such a job keeps GRAM's conventions too: {}
/// is plain text, a program is looked for in the job's directory before the PATH, and stream files are
/// appended to.
struct GramOptions {
    // Each of these three adds a task, before or after the job's own, which must be numbered from 1.
    std::vector<Transfer> stage_in{};
    std::vector<Transfer> stage_out{};    ///< These are copied whatever the program's exit status.
    std::vector<std::string> clean_up{};  ///< URLs to delete at the end, even after a failure.
    int attempts = 1;                     ///< How often each of those files is tried.

    std::optional<Stage> hold{};     ///< Wait for a release before this stage.
    Duration cpu_time{};             ///< The limit on each process's CPU time, or zero for none.
    bool may_exceed_memory = false;  ///< If true, the requested memory is needed but is not a limit.
    bool capture = false;            ///< Also capture streams that go to files.

    /// File URLs of directories to make before the stage-in. Only the owner can access them.
    std::vector<std::string> directories{};
    /// These two store the whole stream, even if it also goes to a file. What exceeds `captured_output` is
    /// stored as an output file.
    bool keep_stdout = false;
    bool keep_stderr = false;
};

/// A script or program that a job runs, and that the gateway cannot read for itself.
struct SourceFile {
    std::string name{};
    std::string digest{};  ///< Any text that changes when the file does, such as its SHA-256.
};

/// The resources of setrlimit(2): `stack` is RLIMIT_STACK, and so on.
enum class LimitedResource { cpu, fsize, data, stack, core, rss, nproc, nofile, memlock, as };

/// A soft limit for a task's processes, as `ulimit -S` sets it. The node's hard limit caps it.
struct SoftLimit {
    LimitedResource resource = LimitedResource::cpu;
    /// The limit in seconds, in bytes or as a count. It is absent for no limit.
    std::optional<std::int64_t> value{};
};

/// One submission. Arguments, variables, lines and paths are bytes, in any encoding, without NUL.
struct JobDescription {
    std::vector<std::string> command{};  ///< The program and its arguments. No shell is involved.

    // A job sets at most one of these three. With none it is one task, of index 1.
    std::vector<IndexRange> array{};      ///< A task for each index, which replaces {}.
    std::vector<std::string> lines{};     ///< A task for each line, which replaces {}.
    std::vector<std::string> commands{};  ///< A task for each shell command, in place of `command`.

    std::string name{};
    std::string project{};
    std::string site{};  ///< A comma-separated list of sites. By default any site may run the job.
    std::string key{};   ///< Submissions with the same key are one job. Different work is refused.

    Resources resources{};
    bool pin = false;  ///< Bind each task to its cores.
    int priority = 0;  ///< Among one owner's jobs, the one with the higher priority goes first.
    int retries = 0;
    std::optional<int> max_failures{};  ///< Cancel the rest once this many tasks have failed.
    std::optional<int> max_running{};
    bool hold = false;
    std::vector<Target> after{};
    std::vector<Edge> edges{};

    std::map<std::string, std::string> environment{};
    std::string directory{};  ///< It is absolute, or starts with ~/. The default is the owner's home.
    unsigned umask = 022;
    std::string stdin_path{};
    std::string stdin_digest{};  ///< A digest from Client::upload, to use in place of `stdin_path`.
    std::string stdout_path{};   ///< By default the stream is captured.
    std::string stderr_path{};

    // With either of these a task runs in a scratch directory of its own, not in `directory`.
    std::vector<InputFile> inputs{};
    std::vector<std::string> outputs{};

    std::optional<GramOptions> gram{};

    /// Where there is a batch scheduler, get an allocation for this job alone. More than one node implies it.
    bool own_allocation = false;
    std::optional<Warning> warning{};
    /// Every file that a task makes or changes at the top of its scratch directory is an output too.
    bool new_files_are_outputs = false;
    /// These are like `after`, but they need only have ended, with or without success.
    std::vector<Target> after_any{};

    /// Queue at all of its sites at once, and not only where the predicted turnaround is least.
    bool race = false;
    /// The first word of `command` is NAME or NAME@VERSION, to be found in a site's catalogue.
    bool from_catalogue = false;
    /// The architecture that the site's processors must have, as `uname -m` prints it.
    std::string architecture{};

    /// A command for bash, in place of `command`. The value of {} stays text, inside or outside any quotes.
    std::string shell{};
    /// The names of the variables in `environment` that were merely inherited from the submitter. They may
    /// differ when a key is used again.
    std::vector<std::string> inherited{};
    /// When a key is used again, a file that both submissions list must have the same digest. If it is
    /// empty and the gateway is local, the client lists the scripts and programs that the command names.
    std::vector<SourceFile> sources{};
    /// If it is empty and the gateway is local, the client fills in those of its own process.
    std::vector<SoftLimit> soft_limits{};
    /// The task that submits this job. Within a task the client fills it in.
    std::optional<Target> submitted_by{};
};

}  // namespace htcgrid
