// What differs between batch schedulers: the words of their commands, and how to read the answers. No I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid::controller {

using Words = std::vector<std::string>;

// In a partition's directory, where its submit command runs.
inline constexpr const char* job_file = "job.sh";
inline constexpr const char* log_file = "log";

struct BatchRequest {
    SiteDefinition site;
    std::string tag;
    std::string project;
    std::string directory;
    int nodes = 1;
    int cores = 1;             ///< Of each.
    std::optional<int> ranks;  ///< On each, if it is a job's own allocation.
    NodeMode mode = NodeMode::vn;
    Duration time{};
    Words launcher;  ///< Its command, without a time limit.
    std::optional<Timestamp> begin;
    Duration begins_in{};  ///< From now until then.
    std::string reservation;

    /// For a scheduler where a reservation is a queue.
    [[nodiscard]] const std::string& queue_or_reservation() const {
        return reservation.empty() ? site.queue : reservation;
    }
};

enum class BatchState {
    waiting,
    running,  ///< Or in any state that we do not know.
    stuck,    ///< It will wait for ever.
    over,
};

struct BatchJob {
    std::string handle;
    std::string name;
    BatchState state = BatchState::running;
    std::string reason;
    bool has_lost_node =
        false;  ///< The scheduler has given up on a node, where the job's processes may live on.
};

/// The smallest node of a queue, and its limits.
struct QueueShape {
    std::optional<int> cores;
    std::optional<std::int64_t> memory;
    std::optional<Duration> time_limit;
    std::optional<int> nodes;
    Capacity largest;  ///< Zero for what is not known.
};

/// The readers throw Error if they cannot make sense of the text.
struct Driver {
    Words (*submit)(const BatchRequest&);
    /// Gets each line of what that printed.
    std::optional<std::string> (*read_handle)(std::string_view line);
    /// With one of these in its words, a submit command has surely made no job.
    std::span<const std::string_view> refusals;

    /// All the jobs of one user.
    Words (*list)(const std::string& user);
    std::vector<BatchJob> (*read_listing)(std::string_view);
    Words (*cancel)(const std::string& handle);

    /// Shell that runs "$@" once on each node.
    const char* starter = "";
    /// Shell that may set `began` and `ends`, in seconds since 1970.
    const char* timing = "";
    /// Shell that prints the allocation's hosts, each at the start of one or more lines.
    const char* hosts = "uname -n";

    // These may be null.
    Words (*describe)() = nullptr;
    QueueShape (*read_shape)(const std::string& queue, std::string_view) = nullptr;
    /// Prints why a job is stuck, where the listing does not say.
    Words (*explain)(const std::string& handle) = nullptr;
};

extern const Driver slurm;
extern const Driver gridengine;
extern const Driver openpbs;
extern const Driver torque;
extern const Driver cobalt;
extern const Driver cobalt_bgl;

[[nodiscard]] const Driver& driver_for(const SiteDefinition& site);

// For the drivers.

/// Leaves out an option that has no value.
void add_option(Words& words, const char* option, const std::string& value);
/// Adds the site's own arguments, which thereby override ours, then the option that names the job, and
/// then what is to be run. The name comes after the site's arguments because a job is known by it.
[[nodiscard]] Words finished(Words words, const BatchRequest& request, const Words& naming,
                             const Words& program = {job_file});

/// Adds -a, for a qsub of POSIX's kind, if the request has a begin time.
[[nodiscard]] Words with_begin_time(Words qsub, const BatchRequest& request);

[[nodiscard]] std::string whole_minutes(Duration time);
/// "01:30:00".
[[nodiscard]] std::string clock_time(Duration time);
[[nodiscard]] bool is_number(std::string_view text);
[[nodiscard]] bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);
[[noreturn]] void refuse_queue(const std::string& queue, Words known);

}  // namespace htcgrid::controller
