// A driver holds what differs between batch schedulers: their command lines, and how to parse the output. It
// does no I/O.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid::controller {

using Argv = std::vector<std::string>;

// These files are in a partition's directory, where its submit command runs.
inline constexpr const char* job_file = "job.sh";
inline constexpr const char* log_file = "log";
inline constexpr const char* node_script_file = "node.sh";
inline constexpr const char* ticket_file = "ticket";
/// This is a link to the launcher, for a scheduler that sends it to the node.
inline constexpr const char* launcher_file = "htcgrid-launcher";

/// A scheduler that sends files has no node size to tell, and must be asked for some amount of memory.
inline constexpr std::int64_t default_memory_per_core = gibibyte;

struct BatchRequest {
    SiteDefinition site;
    std::string tag;
    std::string project;
    std::string directory;
    int nodes = 1;
    int cores = 1;             ///< The cores of each node.
    std::optional<int> ranks;  ///< The ranks on each node, if the allocation is one job's own.
    int cores_per_rank = 1;
    NodeMode mode = NodeMode::vn;
    Duration time{};
    Argv launcher;                   ///< The launcher's command line on a node, without a time limit.
    std::string launcher_to_send{};  ///< The launcher's path here, if the scheduler sends it to the node.
    std::optional<Timestamp> begin;
    Duration begins_in{};        ///< The time from now until `begin`.
    SchedulerOptions options{};  ///< They are the job's own, which replace those of the site.
    bool is_whole_node = false;
    bool needs_whole_cores =
        false;  ///< Whether `cores` are physical ones, where the scheduler counts threads.
    /// The memory to ask of each node. Without it a whole node has all, and a part has the scheduler's
    /// default.
    std::optional<std::int64_t> memory{};
    std::int64_t node_memory = 0;  ///< What the site offers of each node, or 0 if that is not known.

    [[nodiscard]] std::int64_t devices_per_node() const {
        return site.offered()[gpu_resource] / whole_amount;
    }
    [[nodiscard]] const std::string& qos() const { return options.qos.empty() ? site.qos : options.qos; }
    [[nodiscard]] const std::string& constraint() const {
        return options.constraint.empty() ? site.constraint : options.constraint;
    }
    [[nodiscard]] const std::string& reservation() const {
        return options.reservation.empty() ? site.reservation : options.reservation;
    }

    /// Returns the queue to submit to, for a scheduler that treats a reservation as a queue.
    [[nodiscard]] const std::string& queue_or_reservation() const {
        return reservation().empty() ? site.queue : reservation();
    }
};

struct SubmitOption {
    std::string_view name;  ///< It is one of `submit_option_names`.
    Argv words;             ///< They are empty if the request has no use for the option.
    /// The spellings of options that cannot go with this one. If the site's `arg` has one, ours is left out.
    std::string_view conflicts{};
};

struct SubmitCommand {
    Argv program;
    std::vector<SubmitOption> options;
    Argv operands{job_file};
};

enum class BatchState {
    waiting,
    running,  ///< This includes any state that we do not know.
    stuck,    ///< The job would wait for ever.
    over,
};

struct BatchJob {
    std::string handle;
    std::string name;
    BatchState state = BatchState::running;
    std::string reason;
    /// Whether the scheduler has given up on a node, where the job's processes may live on.
    bool has_lost_node = false;
};

/// The smallest node of a queue, and its limits.
struct QueueDescription {
    std::optional<int> cores;
    std::optional<std::int64_t> memory;
    std::optional<Duration> time_limit;
    std::optional<int> nodes;
    ResourceSet largest;  ///< The largest node's size, with zero for what is not known.
    std::string name{};   ///< It is the default queue's if the site names none.
    int least_nodes = 1;
    bool shares_nodes = false;  ///< Whether several jobs can have parts of one node.
    bool has_threads = false;   ///< Whether the scheduler counts several hardware threads for each core.
    /// Whether the scheduler has shown its configuration. A program that only imitates its commands does not.
    bool has_details = false;
};

/// The `read_` functions throw Error if they cannot parse the text.
struct Driver {
    SubmitCommand (*submit)(const BatchRequest&);
    /// Is called for each line that the submit command printed, and returns the job's id if the line has it.
    std::optional<std::string> (*read_handle)(std::string_view line);
    /// If a failed submit command's output contains one of these and none of `doubts`, it has made no job.
    std::span<const std::string_view> refusals;
    /// These say that the scheduler's answer was lost, whatever a banner around them says.
    std::span<const std::string_view> doubts{};
    /// With these words the submit command only checks the job, or else makes it in a state in which it
    /// cannot start.
    std::span<const std::string_view> check_only{};

    /// Returns the command that lists all jobs of one user.
    Argv (*list)(const std::string& user);
    std::vector<BatchJob> (*read_listing)(std::string_view);
    Argv (*cancel)(const std::string& handle);

    /// This shell code runs "$@" once on each node.
    const char* starter = "";
    /// This does the same in a batch job that the user has submitted, where that needs other code.
    const char* starter_in_users_job = nullptr;
    /// This shell code succeeds if the user's batch job $1 in the cluster $2 has certainly ended.
    const char* has_ended = "false";
    /// This shell code may set `began` and `ends`, in seconds since 1970.
    const char* timing = "";
    /// This shell code prints the allocation's hosts, each at the start of one or more lines.
    const char* hosts = "uname -n";

    // These may be null.
    Argv (*describe)() = nullptr;
    QueueDescription (*read_description)(const std::string& queue, std::string_view) = nullptr;
    /// Returns the queue that a site's `arg` chooses in place of ours, or an empty text.
    std::string (*queue_in_arguments)(const Argv&) = nullptr;
    /// Returns a command that prints more about that queue's nodes, such as their reserved cores.
    Argv (*describe_details)(const std::string& queue) = nullptr;
    void (*read_details)(QueueDescription&, std::string_view) = nullptr;
    /// Returns a command that prints why a job is stuck, where the listing does not say.
    Argv (*explain)(const std::string& handle) = nullptr;
    /// Returns a command that lists the nodes that an administrator has drained in the scheduler.
    Argv (*list_drained)() = nullptr;
    /// Returns the reason for each of those nodes.
    std::map<std::string, std::string> (*read_drained)(std::string_view) = nullptr;
};

extern const Driver slurm;
extern const Driver gridengine;
extern const Driver openpbs;
extern const Driver torque;
extern const Driver cobalt;
extern const Driver cobalt_bgl;
extern const Driver htcondor;

[[nodiscard]] const Driver& driver_for(const SiteDefinition& site);
[[nodiscard]] const Driver& driver_for(Scheduler scheduler);

// The rest are helpers for the drivers.

/// Returns the option and its value, or no words if the value is empty.
[[nodiscard]] Argv with_value(const char* option, const std::string& value);
/// This is the same for an option whose value follows in the same word.
[[nodiscard]] Argv with_prefix(std::string_view prefix, const std::string& value);
[[nodiscard]] Argv word_if(bool is_wanted, std::string word);

/// Adds -a, for a qsub of POSIX's kind, if the request has a begin time.
[[nodiscard]] SubmitCommand with_begin_time(SubmitCommand qsub, const BatchRequest& request);

/// Whether the site has neither omitted that option nor given one that conflicts with it.
[[nodiscard]] bool keeps_option(const SiteDefinition& site, const SubmitOption& option);

[[nodiscard]] std::string whole_minutes(Duration time);
/// Formats a time like "01:30:00".
[[nodiscard]] std::string clock_time(Duration time);
[[nodiscard]] bool is_number(std::string_view text);
[[noreturn]] void refuse_queue(const std::string& queue, Argv known);

}  // namespace htcgrid::controller
