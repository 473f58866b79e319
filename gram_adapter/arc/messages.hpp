// Reads the bodies of ARC's requests, and writes its replies in XML or JSON. Nothing here does I/O.
#pragma once

#include <variant>

#include <htcgrid/error.hpp>

#include "gram_adapter/xml/nodes.hpp"

namespace htcgrid::arc {

/// The text of one job's ActivityDescription, or why there is none.
using Description = std::variant<std::string, Error>;

/// Splits a submission in ADL or xRSL into its jobs. It throws if the text as a whole cannot be parsed.
[[nodiscard]] std::vector<Description> split_submission(std::string_view body);

/// Reads <jobs><job><id>..., or the same in JSON. An entry without an id is left out.
[[nodiscard]] std::vector<std::string> read_job_ids(std::string_view body);

/// Whether an Accept header names XML before it names JSON.
[[nodiscard]] bool prefers_xml(std::string_view accept);

/// Writes the element's content as an object. Every value is a string, as in ARC. Repeated elements, and
/// those that clients expect to be, are lists.
[[nodiscard]] std::string to_json_text(xml::Node element);

}  // namespace htcgrid::arc
