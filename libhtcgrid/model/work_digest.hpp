// Decides whether two submissions are the same work. It does no I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

/// A SHA-256 of several values, in which the end of one cannot be taken for the start of the next.
class FieldDigest {
public:
    FieldDigest& add(std::string_view text);
    FieldDigest& add(std::int64_t number);
    FieldDigest& add(std::span<const std::string> texts);
    FieldDigest& add(const Environment& variables);
    [[nodiscard]] std::string finish() { return digest_.finish(); }

private:
    Sha256 digest_;
};

/// The variables that the user has set for the job, without those that it has merely inherited.
[[nodiscard]] Environment given_variables(const JobDescription& job);

/// Covers everything that can change what the tasks compute. It leaves out inherited variables, the umask and
/// ulimits, and what only says when they run or who pays: name, project, priority, hold, after, race and
/// throttles. For `sources`, see `changed_source`.
[[nodiscard]] std::string digest_of_work(const JobDescription& job);

/// Covers what one task computes, once its placeholders are filled in. Unlike `digest_of_work` it leaves out
/// the resources, since a job is often resumed with more of them. With `counts_cores` it has all of those but
/// memory and time.
[[nodiscard]] std::string digest_of_task(const SharedSpec& shared, TaskSpec resolved, TaskIndex index,
                                         bool counts_cores);

/// The name of a file that both lists have, with different digests. A file that only one of them has does not
/// count, since an earlier job may have made it in the meantime.
[[nodiscard]] std::optional<std::string> changed_source(std::span<const SourceFile> before,
                                                        std::span<const SourceFile> now);

}  // namespace htcgrid
