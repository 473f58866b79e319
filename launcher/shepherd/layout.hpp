// Where things lie in a launcher's scratch directory.
#pragma once

#include <fmt/core.h>

#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/model/names.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

/// Parts 1 and 2 of a task's output are its streams.
inline constexpr int first_file_part = 3;

class ScratchDirectory {
public:
    explicit ScratchDirectory(const fs::path& parent)
        : path_{fs::absolute(parent) / ("htcgrid-" + random_token().substr(0, 12))} {
        make_private_directory(path_);
    }
    ScratchDirectory(const ScratchDirectory&) = delete;
    ScratchDirectory& operator=(const ScratchDirectory&) = delete;
    ~ScratchDirectory() { remove_tree(path_); }

    [[nodiscard]] const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

/// "7.3.1-5f0c9a21d4e87b36". The token keeps apart the files of attempts from before and after a restore.
[[nodiscard]] inline std::string attempt_name(const AttemptKey& attempt) {
    return fmt::format("{}.{}.{}-{:x}", number(attempt.job), attempt.index, attempt.number, attempt.token);
}

[[nodiscard]] inline fs::path cached_file(const fs::path& scratch, const std::string& digest) {
    return scratch / ("input-" + digest);
}

[[nodiscard]] inline fs::path sandbox_of(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("task-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path proxy_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("proxy-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path feed_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("shard-" + attempt_name(attempt));
}

/// An output file, kept here until the dispatcher has it.
[[nodiscard]] inline fs::path outgoing_file(const fs::path& scratch, const AttemptKey& attempt, int part) {
    return scratch / fmt::format("output-{}.{}", attempt_name(attempt), part);
}

}  // namespace htcgrid::node
