// Sorts a job's tasks into task groups. The tasks of a group wait in one queue, with one priority, under one
// throttle. They need not be neighbours, so every task keeps its place in the user's list.
#pragma once

#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// Beyond so many different requests, similar ones share a queue. Each queue costs the dispatcher a little in
/// every round.
inline constexpr std::size_t most_exact_requests = 100;

struct TaskGroup {
    /// With many different requests this is the most that any of its tasks asks for. Each task still has its
    /// own limits.
    Resources resources = Resources();
    std::string site;
    bool own_allocation = false;
    int priority = 0;
    std::string throttle;
    std::int64_t size = 0;
    std::size_t first_task = 0;       ///< A position among the job's tasks, from 0.
    std::string scheduler_options{};  ///< They are the text of SchedulerOptions.
};

struct Grouping {
    std::vector<TaskGroup> groups;
    /// For each of the job's tasks, a position in `groups`. It is empty if they cannot differ in their
    /// requests.
    std::vector<std::size_t> group_of;
};

/// Each member of a gang is a group of its own, since it needs an allocation of its own.
[[nodiscard]] Grouping group_tasks(const JobDescription& job);

/// Raises the memory by less than a quarter, and likewise the time in whole minutes, so that few values
/// remain.
[[nodiscard]] Resources rounded_up(Resources request);

}  // namespace htcgrid
