// The description of one task: what it runs, what it needs, and which files it reads and writes.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace htcgrid {

using TaskIndex = std::int32_t;
using Duration = std::chrono::microseconds;
using Timestamp = std::chrono::sys_time<Duration>;

enum class NodeMode {
    vn,  ///< Tasks share a node, core by core.
    co,  ///< A task has its node to itself.
};

// A member of one of the next two types is initialised with parentheses. If it had braces, GCC 12 would
// destroy it twice when the initialiser of a later member throws.

/// What each task needs on each of its nodes. Zero memory or time means no limit.
struct Resources {
    int cpus = 1;
    std::int64_t memory = 0;  ///< In bytes.
    double gpus = 0;          ///< A whole number, or a fraction of one GPU, which tasks then share.
    Duration time{};
    NodeMode mode = NodeMode::vn;
    int nodes = 1;
    /// The MPI ranks on each node of a job's own allocation, which divide the cores and GPUs among them. Zero
    /// means one for each core.
    int ranks = 0;
    /// Amounts of other resources, by name: those that nodes offer, and pools such as licences.
    std::map<std::string, double> named{};
    friend auto operator<=>(const Resources&, const Resources&) = default;
};

/// The members of `Resources` in which a task differs from its job.
struct TaskResources {
    std::optional<int> cpus{};
    std::optional<std::int64_t> memory{};
    std::optional<double> gpus{};
    std::optional<Duration> time{};
    std::optional<NodeMode> mode{};
    std::optional<int> nodes{};
    std::optional<int> ranks{};
    std::map<std::string, double> named{};  ///< An amount of 0 removes one that the job asks for.
};

/// A signal for a task's first process, some time before its time limit or the end of its partition.
struct Warning {
    int signal = 0;
    Duration before{};
    /// If this is set, the signal goes to the task's processes of this name, and not to its first process.
    std::string program{};
};

/// A file that is placed in a task's scratch directory.
struct InputFile {
    std::string name{};    ///< Its relative path there.
    std::string digest{};  ///< The digest that Client::upload has returned.
    bool executable = false;
    std::optional<TaskIndex> task{};  ///< In a job's list, the one task that gets it. By default all do.
};

/// A file that the node copies into a task's scratch directory, from a file, http, https or gsiftp URL.
struct UrlInput {
    std::string name{};
    std::string url{};
    bool executable = false;
};

/// A file of a task's scratch directory, which the node copies to a URL when the program has ended.
struct UrlOutput {
    std::string name{};
    std::string url{};
    bool on_success =
        true;  ///< Whether it is copied after the exit status 0. The task fails if it cannot be.
    bool on_failure = false;  ///< Whether it is copied after any other end, except a cancel.
};

/// Some bytes of a file that the task's node sees.
struct FileRange {
    std::string path{};
    std::int64_t offset = 0;
    std::int64_t size = 0;
    /// The whole file's size and time of modification, as in "1024 1700000000.5". The fraction is a number of
    /// nanoseconds. If the node finds others, the task cannot start.
    std::string stamp{};
};

/// A task's own piece of a larger input. Its file's path replaces {} in the arguments. If they have no {},
/// it is the task's standard input.
struct InlineInput {
    std::string data{};
    std::string digest{};  ///< The digest of an uploaded file, in place of `data`.
    std::string suffix{};  ///< The end of the file's name, such as ".fa".
    std::optional<FileRange>
        range{};  ///< These bytes follow `data`. As standard input they come through a pipe.
};

/// A file that a task depends on, and that the gateway cannot read for itself.
struct SourceFile {
    std::string name{};
    std::string digest{};  ///< Any text that changes when the file does, such as its SHA-256.
    /// When the file last changed. A job that resumes another compares this with the starts of that one's
    /// tasks.
    std::optional<Timestamp> changed{};
};

enum class ContainerRuntime { apptainer, podman };

/// The container in which a task's program runs.
struct Container {
    /// An absolute path, a name in a registry such as "ubuntu:24.04", or a URL such as "docker://ubuntu".
    std::string image{};
    std::vector<std::string> mounts{};  ///< Further paths to show in it, each as SOURCE[:TARGET][:ro].
    std::optional<ContainerRuntime> runtime{};  ///< By default it is whichever the node has.
    friend bool operator==(const Container&, const Container&) = default;
};

/// The resources of setrlimit(2): `stack` is RLIMIT_STACK, and so on.
enum class LimitedResource { cpu, fsize, data, stack, core, rss, nproc, nofile, memlock, as };

/// A soft limit for a task's processes, as `ulimit -S` sets it. The node's hard limit caps it.
struct SoftLimit {
    LimitedResource resource = LimitedResource::cpu;
    std::optional<std::int64_t> value{};  ///< In seconds, bytes or as a count. It is absent for no limit.
    friend bool operator==(const SoftLimit&, const SoftLimit&) = default;
};

/// How the files of a task's standard output and standard error are written.
enum class FileMode {
    automatic,  ///< A file that is one task's own is replaced, and any other is appended to.
    append,     ///< The output is appended as it comes, even if several tasks write the file.
    replace,    ///< Each attempt empties the file first.
};

struct StreamOptions {
    FileMode mode = FileMode::automatic;
    bool capture = false;  ///< Whether streams that go to files are captured too.
    /// These store a stream whole, even if it also goes to a file. The part past `captured_output` becomes an
    /// output file.
    bool keep_stdout = false;
    bool keep_stderr = false;
    /// Whether captured standard output may stay on the node until the task has ended. Much of it is then
    /// stored more quickly.
    bool at_end = false;
    friend bool operator==(const StreamOptions&, const StreamOptions&) = default;
};

/// What a task's exit status means for its retries and its job. The status of a task that a signal has killed
/// is minus that signal.
struct ExitRules {
    std::optional<int> no_retry_on{};  ///< With this status the task fails, even if it has retries left.
    std::optional<int> abort_on{};     ///< With this status the job's other tasks are cancelled.
    int abort_result = 0;              ///< The job is then done if this is 0, and failed otherwise.
    bool abort_on_failure = false;     ///< Whether the job is aborted when the task has failed for good.
};

/// One of htcgrid's own programs, which runs in place of a task's command. It works out what to run only when
/// the task starts, and may submit a child job or ask to be run again later.
struct Wrapper {
    std::string program{};  ///< Its file name, which begins with "htcgrid-".
    std::string input{};    ///< Its instructions, in a form of its own.
    /// If this is set and none of these files has changed, the task's own command runs without the wrapper.
    std::optional<std::vector<SourceFile>> bypass_if_unchanged{};
};

/// One task of a job whose tasks differ. A member that is absent or empty takes the job's value, and means
/// what the job's member of that name does. The task's variables and inputs are added to the job's.
struct TaskSpec {
    std::string name{};                ///< It is unique within the job.
    std::vector<std::string> after{};  ///< The names of the tasks that must be done before this one starts.

    std::vector<std::string> command{};  ///< Unlike the job's, this command has no placeholders.
    std::string shell{};

    TaskResources resources = TaskResources();
    std::optional<std::string> site{};
    std::optional<bool> own_allocation{};
    std::optional<bool> pin{};
    std::optional<int> priority{};
    std::optional<int> retries{};
    std::string throttle{};  ///< The name of one of the job's `throttles`.

    std::map<std::string, std::string> environment{};
    std::optional<bool> clean_environment{};  ///< Whether the job's variables are left out.
    std::optional<std::string> directory{};
    std::optional<unsigned> umask{};
    std::optional<std::string> stdin_path{};
    std::optional<std::string> stdin_digest{};
    std::optional<std::string> stdout_path{};
    std::optional<std::string> stderr_path{};
    std::optional<StreamOptions> streams{};

    std::vector<InputFile> inputs{};
    std::vector<std::string> outputs{};
    std::optional<bool> new_files_are_outputs{};
    std::optional<bool> scratch{};  ///< Whether it runs in a scratch directory even if it has no files.
    /// Whether the task runs in a scratch directory that holds only its inputs. Otherwise the directories for
    /// its outputs are made too.
    std::optional<bool> bare_scratch{};
    std::optional<InlineInput> inline_input{};
    /// If this is set, the task writes its result to a file whose name ends so. The file's path replaces
    /// {out} in the arguments, and is in HTCGRID_OUT. It is captured as the task's standard output, and all
    /// that the task prints is its standard error.
    std::optional<std::string> result_suffix{};

    std::optional<Warning> warning{};
    std::vector<SoftLimit> soft_limits{};
    std::optional<Duration> cpu_time{};
    std::optional<bool> may_exceed_memory{};
    std::optional<bool> literal_braces{};
    std::optional<bool> search_directory{};
    std::optional<std::string> command_label{};
    std::optional<bool> private_directory{};
    std::map<std::string, std::string> private_variables{};
    std::map<std::string, std::string> private_files{};

    std::optional<ExitRules> exit_rules{};
    std::optional<bool> skip{};  ///< Whether the task runs nothing, and is done as soon as it starts.
    /// Whether `command` names one of htcgrid's own programs. It gets none of the job's files or limits.
    std::optional<bool> builtin{};
    std::optional<Wrapper> wrapper{};
    /// A digest of the task's work. When a child job is resumed, a task that was done is skipped only if this
    /// is unchanged.
    std::string version{};

    std::string reservation{};
    std::optional<int> processes{};  ///< For a member of a gang, the number that its peers are told.

    std::optional<std::int64_t> max_memory{};
    std::optional<Duration> max_time{};
    std::optional<Container> container{};
    std::vector<std::string> source_paths{};
    std::string qos{};
    std::string constraint{};

    /// With either of these the task runs in a scratch directory. The copying does not count towards its
    /// time.
    std::vector<UrlInput> url_inputs{};
    std::vector<UrlOutput> url_outputs{};
};

}  // namespace htcgrid
