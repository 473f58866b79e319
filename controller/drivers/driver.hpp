// A driver holds what differs between batch schedulers: their command lines, and how to parse the output. It
// does no I/O.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid::controller {

using Argv = std::vector<std::string>;

// These files are in a partition's directory, where its submit command runs.
inline constexpr const char* job_file = "job.sh";
inline constexpr const char* log_file = "log";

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
    Argv launcher;  ///< The launcher's command line, without a time limit.
    std::optional<Timestamp> begin;
    Duration begins_in{};  ///< The time from now until `begin`.
    std::string reservation;

    [[nodiscard]] std::int64_t devices_per_node() const {
        return site.offered()[gpu_resource] / whole_amount;
    }

    /// Returns the queue to submit to, for a scheduler that treats a reservation as a queue.
    [[nodiscard]] const std::string& queue_or_reservation() const {
        return reservation.empty() ? site.queue : reservation;
    }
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
};

/// The `read_` functions throw Error if they cannot parse the text.
struct Driver {
    Argv (*submit)(const BatchRequest&);
    /// Is called for each line that the submit command printed, and returns the job's id if the line has it.
    std::optional<std::string> (*read_handle)(std::string_view line);
    /// If a submit command's output contains one of these, it has certainly made no job.
    std::span<const std::string_view> refusals;

    /// Returns the command that lists all jobs of one user.
    Argv (*list)(const std::string& user);
    std::vector<BatchJob> (*read_listing)(std::string_view);
    Argv (*cancel)(const std::string& handle);

    /// This shell code runs "$@" once on each node.
    const char* starter = "";
    /// This shell code may set `began` and `ends`, in seconds since 1970.
    const char* timing = "";
    /// This shell code prints the allocation's hosts, each at the start of one or more lines.
    const char* hosts = "uname -n";

    // These may be null.
    Argv (*describe)() = nullptr;
    QueueDescription (*read_description)(const std::string& queue, std::string_view) = nullptr;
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

[[nodiscard]] const Driver& driver_for(const SiteDefinition& site);

// The rest are helpers for the drivers.

/// Appends the option and its value, unless the value is empty.
void add_option(Argv& words, const char* option, const std::string& value);
/// Adds the site's own arguments, which thereby override ours, then the option that names the job, and
/// then what is to be run. The name comes after the site's arguments because a job is known by it.
[[nodiscard]] Argv complete_command(Argv words, const BatchRequest& request, const Argv& naming,
                                    const Argv& program = {job_file});

/// Adds -a, for a qsub of POSIX's kind, if the request has a begin time.
[[nodiscard]] Argv with_begin_time(Argv qsub, const BatchRequest& request);

[[nodiscard]] std::string whole_minutes(Duration time);
/// Formats a time like "01:30:00".
[[nodiscard]] std::string clock_time(Duration time);
[[nodiscard]] bool is_number(std::string_view text);
[[nodiscard]] bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);
[[noreturn]] void refuse_queue(const std::string& queue, Argv known);

}  // namespace htcgrid::controller
