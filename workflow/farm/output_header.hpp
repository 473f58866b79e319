// Keeps one header in a farm's output. Not every program prints one, so the first lines of a result count as
// a header only if they are the input's own, or if the first two results begin alike.
#pragma once

#include <string_view>

#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Takes the beginning of each result in turn, and returns how many of its bytes repeat the header. Throws if
/// the result shows that what has been left out of others was not a header.
[[nodiscard]] std::size_t repeated_header_size(wire::FarmState::Header& header, std::string_view beginning);

/// Whether lines have been left out only because the results happened to begin alike.
[[nodiscard]] bool is_inferred(const wire::FarmState::Header& header);

}  // namespace htcgrid::workflow
