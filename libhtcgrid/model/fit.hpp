// Decides whether a task may and can run on a node. Submission, dispatch and `why` all use these rules.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include <htcgrid/error.hpp>
#include <htcgrid/job.hpp>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid {

/// A task must be due to end this long before its partition does.
inline constexpr std::chrono::seconds end_margin{1};

/// Says which tasks a partition takes. An absent field matches any task.
struct PartitionGroup {
    std::optional<std::string> owner;
    std::optional<std::string> project;
    std::optional<NodeMode> mode;
    std::int64_t queue = 0;           ///< The queue of the one job that the partition is for, or 0.
    bool is_reserved = false;         ///< Whether it takes only tasks that name its site.
    std::string scheduler_options{};  ///< The text of the SchedulerOptions that its tasks must have.
    friend auto operator<=>(const PartitionGroup&, const PartitionGroup&) = default;
};

enum class Placement {
    packed,  ///< The tasks share partitions with other jobs.
    own,     ///< The job has its own allocation, and its task starts on the first node.
    trial,   ///< The job has a small partition of its own, for `htcgrid site test`.
};

template <>
struct Names<Placement> {
    static constexpr std::array words{"packed", "own", "trial"};
};

/// What the tasks of a queue ask for.
struct Demand {
    std::string owner;
    std::string project;
    std::string site;                   ///< A comma-separated list of sites, or empty for any site.
    Resources resources = Resources();  ///< It has what a node must offer, and not what comes from pools.
    Placement placement = Placement::packed;
    std::int64_t queue = 0;              ///< The job's own queue, or 0 if the placement is `packed`.
    std::optional<Duration> usual_time;  ///< The typical run time of the job's finished tasks.
    Amounts pools{};
    std::string scheduler_options{};  ///< They are the text of SchedulerOptions.
};

/// A node that exists, or that a site could provide.
struct Offer {
    std::string site;
    PartitionGroup group;
    ResourceSet node;
    std::optional<Duration> longest_task;
    int nodes = 1;                     ///< How many nodes one task can have.
    std::optional<Duration> lifetime;  ///< How long its partition lasts, from start to end.
    /// In a batch job of the user's own, it lists the sites of the commands that run there.
    std::string command_sites{};
};

/// Drops the time requirement of a job that has only staging left, so that the staging can run in the
/// allocation that the job already has.
void waive_time(Demand& demand);

/// Moves the names that are pools from the demand's `resources` to its `pools`. A name that nodes offer too
/// is needed from both. Throws if a pool that is not empty could never give that much.
void separate_pools(Demand& demand, std::span<const Pool> pools, const Amounts& offered_by_nodes);

/// Whether a list such as "a,b" has that site.
[[nodiscard]] bool names_site(std::string_view list, std::string_view site);

[[nodiscard]] bool admits(const PartitionGroup& group, const Demand& demand);

/// Returns what would keep the task off this node even if the node were idle.
[[nodiscard]] std::optional<Obstacle> obstacle(const Demand& demand, const Offer& offer);

/// Where a user has stated a request, which decides how a remedy is worded.
enum class RequestSource { options, task };

/// The refusal of a job that no site could run. A protocol whose users have other words for a request than
/// the command line has can give its own remedy, by the obstacle.
class FitError : public Error {
public:
    FitError(Obstacle obstacle, ErrorText text)
        : Error{ErrorKind::invalid, std::move(text)}, obstacle_{obstacle} {}
    [[nodiscard]] Obstacle obstacle() const { return obstacle_; }

private:
    Obstacle obstacle_;
};

/// If there are offers and the task fits none, names the limit that it exceeds on the closest one, and the
/// remedy.
[[nodiscard]] std::optional<FitError> find_fit_error(const Demand& demand, std::span<const Offer> offers,
                                                     RequestSource source = RequestSource::options);

}  // namespace htcgrid
