// The names of the files in a launcher's scratch directory.
#pragma once

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/names.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/outgoing_file.hpp"

namespace htcgrid::node {

/// Outputs 1 and 2 of an attempt are its standard output and standard error.
inline constexpr int first_file_output = 3;

/// Returns a path in `parent` that no other launcher or guest has.
[[nodiscard]] inline fs::path new_scratch_path(const fs::path& parent) {
    return fs::absolute(parent) / ("htcgrid-" + random_token().substr(0, 12));
}

[[nodiscard]] inline fs::path cached_file(const fs::path& scratch, const std::string& digest) {
    return scratch / ("input-" + digest);
}

/// libhtcgrid/store/additions.cpp recognises this name.
[[nodiscard]] inline fs::path attempt_directory(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("task-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path proxy_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("proxy-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path result_directory(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("result-" + attempt_name(attempt));
}

[[nodiscard]] inline fs::path inline_input_file(const fs::path& scratch, const AttemptKey& attempt) {
    return scratch / ("shard-" + attempt_name(attempt));
}

}  // namespace htcgrid::node
