// Writes and reads the stored descriptions of tasks.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/spec_codec.hpp"

namespace htcgrid::store {

/// Returns the columns `options` and `secrets`, of which the second is sealed. The spec gets a new token.
[[nodiscard]] EncodedSharedSpec stored_form(SharedSpec shared);

/// Returns the job's own SharedSpec, or with an index the one that applies to that task. If it was sealed
/// with another secret it has no command and no variables, or with `needs_secrets` this throws.
[[nodiscard]] SharedSpec read_shared_spec(db::Connection& connection, const Target& target,
                                          bool needs_secrets = false);
/// It is absent if it was sealed with another secret.
[[nodiscard]] std::optional<TaskSpec> read_own_spec(db::Connection& connection, JobId job, TaskIndex index);

/// Writes rows of the table task_detail, many at a time.
class DetailWriter {
public:
    DetailWriter(db::Connection& connection, JobId job) : connection_{connection}, job_{job} {}
    void add_line(TaskIndex index, const std::string& line);
    /// What only the store acts on, such as the task's priority, is left out.
    void add(TaskIndex index, TaskSpec spec);
    void flush();

private:
    struct Detail {
        TaskIndex index = 0;
        std::string name;
        std::string spec;
        bool has_spec = false;
        bool is_sealed = false;
        std::string version;
    };

    void push(Detail detail);

    db::Connection& connection_;
    JobId job_;
    std::vector<Detail> batch_;
    std::int64_t bytes_ = 0;
};

}  // namespace htcgrid::store
