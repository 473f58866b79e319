// pugixml knows nothing of namespaces. These functions add the little that is needed.
#pragma once

#include <map>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::xml {

using Node = pugi::xml_node;

/// Returns a name without its prefix.
[[nodiscard]] std::string_view local_name(std::string_view name);
[[nodiscard]] inline std::string_view local_name(Node node) {
    return local_name(node.name());
}

[[nodiscard]] std::vector<Node> elements_in(Node parent);
// The next three functions compare local names.
[[nodiscard]] std::vector<Node> elements_in(Node parent, std::string_view name);
/// Returns the first match, or an empty node.
[[nodiscard]] Node element_in(Node parent, std::string_view name);
[[nodiscard]] std::optional<std::string> attribute_of(Node element, std::string_view name);

/// Returns all the text directly in the element, blanks included.
[[nodiscard]] std::string text_of(Node element);
[[nodiscard]] std::string trimmed_text_of(Node element);

/// Returns the namespace declarations in force at a node, such as {"xmlns:a", URI}.
[[nodiscard]] std::map<std::string, std::string> declarations_at(Node node);
[[nodiscard]] std::string namespace_of(Node element);

Node add_element(Node parent, std::string_view name);
/// Text that XML cannot hold is escaped as it would be for a terminal.
Node add_element(Node parent, std::string_view name, std::string_view text);
void add_xml(Node parent, std::string_view xml);
/// Declares these prefixes, which must be in namespaces.hpp, on the element.
void declare(Node element, std::initializer_list<const char*> prefixes);

/// Adds an element with a copy of everything in `original`, whose prefixes keep their meaning.
Node add_with_content_of(Node parent, std::string_view name, Node original);

/// Serialises a node without indentation, and without the declarations of its ancestors.
[[nodiscard]] std::string to_text(Node node);

}  // namespace htcgrid::xml
