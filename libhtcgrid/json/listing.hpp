// The request and the reply of POST /v1/listing, which gives many jobs with their tasks at once.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid::api {

/// An empty list matches everything.
struct ListingRequest {
    std::vector<JobId> jobs{};  ///< Those that do not exist are left out of the reply.
    std::vector<std::string> names{};
    std::vector<TaskState> states{};  ///< Only tasks in these states are listed, and only jobs that have one.
    std::optional<Duration> ended_within{};  ///< Jobs that ended longer ago than this are left out.
    std::optional<Target> from{};            ///< The `next` of the previous reply.
};

/// Tasks that have never started are listed as ranges, and any other task by itself.
struct ListedTasks {
    IndexRange indices;
    TaskState state = TaskState::ready;
    std::optional<Reason> reason{};
    std::optional<Attempt> attempt{};  ///< The newest one.
};

struct ListedJob {
    JobStatus status;
    bool has_one_task = false;  ///< It is false for an array, even one with a single index.
    std::string site{};
    std::string directory{};
    std::optional<int> max_running{};
    std::map<std::string, std::string> labels{};
    std::vector<ListedTasks> tasks{};
};

struct Listing {
    std::vector<ListedJob> jobs;  ///< They are in order of id. The last may go on in the next reply.
    std::optional<Target> next;
};

}  // namespace htcgrid::api
