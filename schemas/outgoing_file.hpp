// The name of an output file on its node, which a gateway on the same machine knows too.
#pragma once

#include <fmt/core.h>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/names.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid {

/// Returns a name like "7.3.1-5f0c9a21d4e87b36". The token separates the files of attempts from before and
/// after a restore of the database.
[[nodiscard]] inline std::string attempt_name(const AttemptKey& attempt) {
    return fmt::format("{}.{}.{}-{:x}", number(attempt.job), attempt.index, attempt.number, attempt.token);
}

/// Returns where an output file is kept until the dispatcher has it.
[[nodiscard]] inline fs::path outgoing_file(const fs::path& scratch, const AttemptKey& attempt,
                                            int output_number) {
    return scratch / fmt::format("output-{}.{}", attempt_name(attempt), output_number);
}

}  // namespace htcgrid
