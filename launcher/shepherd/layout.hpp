// The names of the files in a launcher's scratch directory.
#pragma once

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/names.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::node {

/// Outputs 1 and 2 of an attempt are its standard output and standard error.
inline constexpr int first_file_output = 3;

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

/// Returns a name like "7.3.1-5f0c9a21d4e87b36". The token separates the files of attempts from before and
/// after a restore of the database.
[[nodiscard]] inline std::string attempt_name(const AttemptKey& attempt) {
    return fmt::format("{}.{}.{}-{:x}", number(attempt.job), attempt.index, attempt.number, attempt.token);
}

[[nodiscard]] inline fs::path cached_file(const fs::path& scratch, const std::string& digest) {
    return scratch / ("input-" + digest);
}

/// libhtcgrid/store/additions.cpp recognises this name.
[[nodiscard]] inline fs::path sandbox_of(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("task-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path proxy_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("proxy-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path inline_input_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("shard-" + attempt_name(attempt));
}

/// Returns where an output file is kept until the dispatcher has it.
[[nodiscard]] inline fs::path outgoing_file(const fs::path& scratch, const AttemptKey& attempt,
                                            int output_number) {
    return scratch / fmt::format("output-{}.{}", attempt_name(attempt), output_number);
}

}  // namespace htcgrid::node
