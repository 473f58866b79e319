// The XML job description of Globus Toolkit 4.0.
#pragma once

#include "gram_adapter/xml/document.hpp"
#include "gram_adapter/xml/nodes.hpp"

namespace htcgrid::gram {

/// Checks a <job> or <multiJob>, and adds it to `parent` in normal form: in the schema's order, with our
/// prefixes. Users' files often have no namespaces and any order, so elements are recognised by their local
/// names, in any letter case. A mistake is reported with its line.
xml::Node add_normal_form(xml::Node parent, const xml::Document& source, xml::Node job);

}  // namespace htcgrid::gram
