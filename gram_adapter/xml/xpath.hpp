#pragma once

#include <string>
#include <string_view>

#include "gram_adapter/xml/nodes.hpp"

namespace htcgrid::xml {

/// pugixml compares names as they are written, so a query must use our prefixes. Those that are
/// declared at `scope` are changed to ours; others are taken to be ours already.
[[nodiscard]] std::string with_our_prefixes(std::string_view query, Node scope);

/// Returns the elements that the query finds. Any other result, such as a number or an attribute, comes as
/// <htcgrid:value>, and an empty result as <htcgrid:noMatch/>, since a reply must hold an element.
///
/// Throws an Error of kind `invalid` for a bad query, and `too_large` for one that costs too much.
[[nodiscard]] std::string evaluate(const std::string& query, Node document);

}  // namespace htcgrid::xml
