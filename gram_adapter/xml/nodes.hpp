// pugixml knows nothing of namespaces. These add what little is needed.
#pragma once

#include <map>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::xml {

using Node = pugi::xml_node;

/// A name without its prefix.
[[nodiscard]] std::string_view local_name(std::string_view name);
[[nodiscard]] inline std::string_view local_name(Node node) {
    return local_name(node.name());
}

[[nodiscard]] std::vector<Node> elements_in(Node parent);
// These three go by the local name.
[[nodiscard]] std::vector<Node> elements_in(Node parent, std::string_view name);
/// The first, or an empty node.
[[nodiscard]] Node element_in(Node parent, std::string_view name);
[[nodiscard]] std::optional<std::string> attribute_of(Node element, std::string_view name);

/// All the text directly in it, blanks included.
[[nodiscard]] std::string text_of(Node element);
[[nodiscard]] std::string trimmed_text_of(Node element);

/// The declarations in force at a node, such as {"xmlns:a", URI}.
[[nodiscard]] std::map<std::string, std::string> declarations_at(Node node);
[[nodiscard]] std::string namespace_of(Node element);

Node add_element(Node parent, std::string_view name);
/// What XML cannot hold is escaped as for a terminal.
Node add_element(Node parent, std::string_view name, std::string_view text);
void add_xml(Node parent, std::string_view xml);
/// Declares these of our prefixes on the element.
void declare(Node element, std::initializer_list<const char*> prefixes);

/// Adds an element with a copy of everything in `original`, whose prefixes keep their meaning.
Node add_with_content_of(Node parent, std::string_view name, Node original);

/// Without indentation, and without the declarations of its ancestors.
[[nodiscard]] std::string to_text(Node node);

}  // namespace htcgrid::xml
