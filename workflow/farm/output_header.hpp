// Keeps one header in a farm's output. Not every program prints one, so the first lines of a result count as
// a header only if the user has said so, if they are the input's own, or if the program prints them for a
// table without rows too. It may also print a count or a verdict for such a table, so in doubt the user is
// asked.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Returns the result of the input's header alone, or nothing if that cannot be had.
using HeaderTrial = std::function<std::optional<std::string>()>;

/// Takes the beginning of each result in turn, and returns how many of its bytes repeat the header. It calls
/// `trial` at most once for a farm, and throws if it cannot tell a header from data, or if the first result
/// lacks a header that others have.
[[nodiscard]] std::size_t repeated_header_size(wire::FarmState::Header& header, std::string_view beginning,
                                               const HeaderTrial& trial);

/// Whether a table's first line has no number and its second has one, as is usual below a header.
[[nodiscard]] bool seems_to_have_header(std::string_view table);

}  // namespace htcgrid::workflow
