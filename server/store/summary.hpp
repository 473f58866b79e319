// Summaries of a job for the status page. Once a job has been looked at, their cost does not depend on its
// size.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include <htcgrid/client.hpp>

#include "libhtcgrid/db/connection.hpp"
#include "server/page/messages.hpp"
#include "server/store/job_follower.hpp"

namespace htcgrid::store {

/// It remembers the jobs that were asked about last. Several threads may use it at once.
class JobSummaries {
public:
    [[nodiscard]] JobSummary summary(db::Connection& connection, const std::string& owner, JobId job,
                                     const ErrorFileReader& read_error_file);
    /// Returns tasks of one of the summary's groups of failures, as far as they have been grouped.
    [[nodiscard]] FailedTasks failed_tasks(db::Connection& connection, const std::string& owner, JobId job,
                                           const std::string& group, const TaskQuery& query);
    [[nodiscard]] GroupedGraph grouped_graph(db::Connection& connection, const std::string& owner, JobId job);

private:
    struct Followers {
        Timestamp submitted;
        std::int64_t version = 0;
        GraphFollower graph;
        FailureFollower failures;
    };

    struct Entry {
        std::string owner;
        JobId job{};
        std::mutex mutex;
        Followers followers;
    };

    [[nodiscard]] std::shared_ptr<Entry> entry_for(const std::string& owner, JobId job);
    /// Calls `use` within one snapshot, while no other thread has the job's followers.
    void follow(db::Connection& connection, const std::string& owner, JobId job,
                const std::function<void(const JobStatus&, Followers&)>& use);

    std::mutex mutex_;
    std::list<std::shared_ptr<Entry>> entries_;  // The one that was used last comes first.
};

/// For a job with more than `most_nodes` tasks, it has only the first and the last of them.
[[nodiscard]] JobGraph job_graph(db::Connection& connection, const std::string& owner, JobId job,
                                 int most_nodes);

}  // namespace htcgrid::store
