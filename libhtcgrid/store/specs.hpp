// Writes and reads the stored descriptions of tasks.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/spans.hpp"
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

/// All that is stored of one task's description. What was sealed with another secret is left out.
struct StoredTask {
    TaskValues values;
    TaskSpec own;
    const SharedSpec* shared = nullptr;
    int group = 0;
};

/// Reads the descriptions of one job's tasks. What they share is read once, and lives as long as the reader.
class TaskReader {
public:
    TaskReader(db::Connection& connection, JobId job) : connection_{connection}, job_{job} {}

    [[nodiscard]] std::vector<StoredTask> read(std::span<const TaskIndex> indices);
    /// Visits the tasks of those spans, a page at a time.
    void for_each_page(std::span<const TaskSpan> spans,
                       const std::function<void(const std::vector<StoredTask>&)>& visit);
    [[nodiscard]] const Revision& revision_of(int group);
    /// Returns the task as it would run now.
    [[nodiscard]] TaskSpec resolved(const StoredTask& task);

private:
    db::Connection& connection_;
    JobId job_;
    std::map<std::optional<TaskIndex>, SharedSpec> shared_;  // The key is the last index of an addition.
    std::map<int, Revision> revisions_;
};

/// Stores the tables of a sweep whose tasks have those indices.
void write_sweep(db::Connection& connection, JobId job, const IndexRange& indices,
                 std::span<const ParameterTable> tables);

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
