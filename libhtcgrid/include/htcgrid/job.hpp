// The description of a job, as a user submits it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/task.hpp>

namespace htcgrid {

enum class JobId : std::int64_t {};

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

/// Values for the placeholders {NAME}. A single parameter is a table with one name.
struct ParameterTable {
    std::vector<std::string> names{};
    /// The values, row after row. To save memory, one string may hold several, with a NUL between them.
    std::vector<std::string> values{};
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

/// Inputs and outputs by URL. Each stage that has any is a task, before or after the job's own tasks, which
/// must be numbered from 1.
struct StagingOptions {
    std::vector<Transfer> inputs{};
    std::vector<Transfer> outputs{};      ///< These are copied whatever the program's exit status.
    std::vector<std::string> clean_up{};  ///< URLs to delete at the end, even after a failure.
    /// File URLs of directories to make before the inputs are copied. Only the owner can access them.
    std::vector<std::string> directories{};
    int attempts = 1;             ///< How often each file is tried.
    std::optional<Stage> hold{};  ///< Wait for a release before this stage.
};

/// The limits within which a gang must gather its allocations.
struct GangOptions {
    /// It counts from the begin time, or from when a member first could run.
    Duration timeout = std::chrono::hours{1};
    int tries = 3;  ///< The gang is given up when this many allocations have failed.
    std::optional<Timestamp> begin{};
};

/// One submission. Arguments, variables, lines and paths are bytes, in any encoding, without NUL.
struct JobDescription {
    std::vector<std::string> command{};  ///< The program and its arguments. No shell is involved.

    // A job sets at most one of these three, `parameters` and `tasks`. With none it is one task, of index 1.
    std::vector<IndexRange> array{};      ///< A task for each index, which replaces {}.
    std::vector<std::string> lines{};     ///< A task for each line, which replaces {}.
    std::vector<std::string> commands{};  ///< A task for each shell command, in place of `command`.

    std::string name{};
    std::string project{};
    std::string site{};  ///< A comma-separated list of sites. By default any site may run the job.
    std::string key{};   ///< Submissions with the same key are one job. Different work is refused.

    Resources resources = Resources();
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

    std::optional<StagingOptions> staging{};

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

    /// Tasks that differ from each other, numbered from 1. The job's other members are their defaults.
    std::vector<TaskSpec> tasks{};
    /// Whether the job takes more tasks. It then does not end until it is closed, and it may start with none.
    bool open = false;
    /// How many tasks may run at once under each throttle, by its name.
    std::map<std::string, int> throttles{};
    /// This task runs when all others have ended, with or without success, and decides the job's result.
    std::optional<TaskIndex> final_task{};
    /// With this, the `tasks` start together or not at all, each in an allocation of its own.
    std::optional<GangOptions> gang{};
    /// When a key is used again, this digest of what the user described is compared in place of `tasks`.
    std::string tasks_digest{};

    StreamOptions streams{};
    Duration cpu_time{};             ///< The limit on each process's CPU time, or zero for none.
    bool may_exceed_memory = false;  ///< Whether the requested memory is only reserved, and is not a limit.
    bool literal_braces = false;     ///< Whether {} is plain text.
    bool search_directory = false;   ///< Whether the program is looked for in `directory` before the PATH.
    /// Whether each attempt gets a directory under its $TMPDIR, which is removed after it.
    /// HTCGRID_PRIVATE_DIR names it, and it holds an empty directory `tmp`. If the task makes a file
    /// `restart` there, it starts again once it has ended.
    bool private_directory = false;
    /// A task that has a private directory gets these variables, in place of any with the same names. In
    /// their values, %(private) stands for that directory, and %(directory), %(cpus), %(job) and %(host) for
    /// the task's working directory, cores, job and node.
    std::map<std::string, std::string> private_variables{};
    /// These files are written in the private directory, by their names. Their texts have the same
    /// placeholders.
    std::map<std::string, std::string> private_files{};

    /// Whether a task fails if it is interrupted or lost with its node. Otherwise it starts again.
    bool run_once = false;
    /// If a front end has generated the command, this is shown in its place, such as "a batch script".
    std::string command_label{};
    /// The job starts once these have failed or been cancelled, and is cancelled if one of them is done.
    std::vector<Target> after_failure{};
    /// Each task waits for the task with its index in these jobs, or for the whole job if that has none.
    std::vector<JobId> after_each{};
    /// Notes of the submitter's own, which a listing returns. They are not part of the work.
    std::map<std::string, std::string> labels{};

    /// A task for each combination of one row from each table. The last table changes fastest.
    std::vector<ParameterTable> parameters{};
    std::string replace{};  ///< If this is set, it stands for {}, and all braces are plain text.
    /// The resources that differ from task to task, by name, as text with placeholders such as "{size}G".
    std::map<std::string, std::string> varying_resources{};
    /// A task that runs out of memory or time starts again with twice as much, up to these.
    std::int64_t max_memory = 0;
    Duration max_time{};
    std::optional<Container> container{};
    /// The tasks that are the same work as a done task of that job take its result, and do not run.
    std::optional<JobId> resume{};
    /// Files that the tasks read. With `resume`, a task runs again if one of its files has changed.
    std::vector<std::string> source_paths{};
    std::string mail{};  ///< The address that is told when the job ends.

    // The job's partitions are ordered with these, in place of the site's own.
    std::string qos{};
    std::string constraint{};  ///< What the nodes must have, in the scheduler's own syntax.
    std::string reservation{};

    /// The name under which the submitter has delegated a proxy. Each task finds it in $X509_USER_PROXY.
    std::string delegation{};

    /// A job of the same owner that this one serves. Lists for people show that job in place of this one.
    std::optional<JobId> part_of{};
};

/// The running task that adds tasks to its own job.
struct AddingTask {
    TaskIndex index = 0;
    int attempt = 0;
};

/// Tasks to add to a job. They are numbered on from its highest index, unless they are an array.
struct NewTasks {
    /// These go over the job's own values, except that the job's command is not taken. Without `array`,
    /// `lines`, `commands`, `tasks` and `parameters`, they describe one task.
    TaskSpec defaults{};
    std::vector<IndexRange> array{};
    std::vector<std::string> lines{};
    std::vector<std::string> commands{};
    std::vector<TaskSpec> tasks{};  ///< Their `after` may also name tasks that the job already has.

    bool hold = false;
    std::string key{};                     ///< Within a job, additions with the same key are one addition.
    std::vector<std::string> inherited{};  ///< This is as in JobDescription.

    // The client fills in these two.
    std::string request_id{};  ///< A random text, with which a request can be sent again.
    /// A task may add to its job even if that is not open. What an earlier attempt of it has added is not
    /// added again.
    std::optional<AddingTask> added_by{};

    // These four are as in JobDescription.
    std::vector<ParameterTable> parameters{};
    std::string replace{};
    std::map<std::string, std::string> varying_resources{};
    std::vector<SourceFile> sources{};
};

}  // namespace htcgrid
