// The form in which descriptions of tasks are stored, and sent to launchers. It is CBOR (RFC 8949) with the
// field names of the JSON API, and without the members that are absent. It is a stored format, so a field
// keeps its name and meaning for good.
#pragma once

#include <string>
#include <string_view>

#include "libhtcgrid/model/revision.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

/// A SharedSpec comes in two pieces, so that one can be sealed and the other read without the secret.
struct EncodedSharedSpec {
    std::string options;
    std::string secrets;  ///< The command and the variables. Job files expand variables into arguments.
};

[[nodiscard]] std::string encode(const TaskSpec& task);
[[nodiscard]] std::string encode(const Revision& revision);
[[nodiscard]] EncodedSharedSpec encode(SharedSpec shared);

// These throw if the bytes are malformed. Empty bytes stand for a description with nothing in it.
[[nodiscard]] TaskSpec decode_task_spec(std::string_view bytes);
[[nodiscard]] Revision decode_revision(std::string_view bytes);
[[nodiscard]] SharedSpec decode_shared_spec(std::string_view options, std::string_view secrets);

/// Whether the description has a member that must be stored sealed.
[[nodiscard]] bool may_hold_secrets(const TaskSpec& task);

}  // namespace htcgrid
