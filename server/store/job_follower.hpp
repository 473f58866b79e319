// Reading every task of a large job takes too long to do for each request. So the gateway remembers what it
// has read, and brings that up to date from the job's events.
#pragma once

#include <deque>
#include <functional>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "server/page/failure_groups.hpp"
#include "server/page/grouped_graph.hpp"

namespace htcgrid::store {

/// Calls to the two followers belong inside a transaction, and each must see a snapshot no older than the
/// last.
class GraphFollower {
public:
    /// The first call reads every task, and so does one after tasks have been added.
    [[nodiscard]] GroupedGraph read(db::Connection& connection, const JobStatus& job);

private:
    void read_all_tasks(db::Connection& connection, const JobStatus& job);
    void set_states(std::vector<TaskState>& states, const IndexRange& range, TaskState state) const;

    std::optional<std::int64_t> tasks_;
    std::int64_t last_event_ = 0;
    std::vector<TaskIndex> indices_;
    std::vector<TaskState> states_;
    GraphGrouping grouping_;
};

/// Returns the end of the file to which an attempt has written its standard error, or "" if it cannot.
using ErrorFileReader = std::function<std::string(const Attempt&, std::int64_t bytes)>;

class FailureFollower {
public:
    /// Each call groups a limited number of tasks, so that none takes long.
    void update(db::Connection& connection, const JobStatus& job, const ErrorFileReader& read_error_file);
    [[nodiscard]] const FailureGroups& groups() const { return groups_; }

private:
    void note_new_failures(db::Connection& connection, JobId job);
    [[nodiscard]] std::vector<TaskStatus> take_some_tasks(db::Connection& connection, JobId job);

    FailureGroups groups_;
    std::optional<std::int64_t> last_event_;
    /// The failed tasks from this index on have yet to be read from the table. It is absent when all have
    /// been.
    std::optional<TaskIndex> unread_from_ = 0;
    /// The tasks before `unread_from_` that have failed since, and are in no group yet.
    std::deque<TaskStatus> new_failures_;
};

}  // namespace htcgrid::store
