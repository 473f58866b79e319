#include "gram_adapter/xml/nodes.hpp"

#include <algorithm>
#include <sstream>

#include "gram_adapter/xml/namespaces.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::xml {

std::string_view local_name(std::string_view name) {
    return name.substr(name.rfind(':') + 1);
}

std::vector<Node> elements_in(Node parent) {
    std::vector<Node> elements;
    for (const Node child : parent.children()) {
        if (child.type() == pugi::node_element) elements.push_back(child);
    }
    return elements;
}

std::vector<Node> elements_in(Node parent, std::string_view name) {
    std::vector<Node> elements;
    for (const Node child : parent.children()) {
        if (local_name(child) == name) elements.push_back(child);
    }
    return elements;
}

Node element_in(Node parent, std::string_view name) {
    return parent.find_child([&](Node child) { return local_name(child) == name; });
}

std::optional<std::string> attribute_of(Node element, std::string_view name) {
    for (const pugi::xml_attribute attribute : element.attributes()) {
        if (local_name(attribute.name()) == name) return attribute.value();
    }
    return std::nullopt;
}

std::string text_of(Node element) {
    std::string text;
    for (const Node child : element.children()) text += child.value();
    return text;
}

std::string trimmed_text_of(Node element) {
    return std::string{trim(text_of(element))};
}

std::map<std::string, std::string> declarations_at(Node node) {
    std::map<std::string, std::string> declarations;
    for (; !node.empty(); node = node.parent()) {
        for (const pugi::xml_attribute attribute : node.attributes()) {
            const std::string_view name = attribute.name();
            if (name == "xmlns" || name.starts_with("xmlns:")) declarations.emplace(name, attribute.value());
        }
    }
    return declarations;
}

std::string namespace_of(Node element) {
    const std::string name = element.name();
    const std::size_t colon = name.find(':');
    return declarations_at(element)[colon == std::string::npos ? "xmlns" : "xmlns:" + name.substr(0, colon)];
}

Node add_element(Node parent, std::string_view name) {
    return parent.append_child(std::string{name}.c_str());
}

Node add_element(Node parent, std::string_view name, std::string_view text) {
    const auto is_control = [](unsigned char byte) {
        return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
    };
    const bool is_representable = is_utf8(text) && std::ranges::none_of(text, is_control);
    Node element = add_element(parent, name);
    element.text() = (is_representable ? std::string{text} : printable(text)).c_str();
    return element;
}

void add_xml(Node parent, std::string_view xml) {
    parent.append_buffer(std::to_address(xml.begin()), xml.size(),
                         pugi::parse_default | pugi::parse_ws_pcdata, pugi::encoding_utf8);
}

void declare(Node element, std::initializer_list<const char*> prefixes) {
    for (const char* const prefix : prefixes)
        element.append_attribute((std::string{"xmlns:"} + prefix).c_str()) = uri_for(prefix);
}

Node add_with_content_of(Node parent, std::string_view name, Node original) {
    std::map<std::string, std::string> declarations = declarations_at(original);
    std::string prefix{name.substr(0, name.find(':'))};
    const std::string uri = uri_for(prefix);
    // The original may use our prefix for something else.
    while (declarations.try_emplace("xmlns:" + prefix, uri).first->second != uri) prefix += '_';
    Node copy = add_element(parent, prefix + ":" + std::string{local_name(name)});
    for (const auto& [attribute, value] : declarations)
        copy.append_attribute(attribute.c_str()) = value.c_str();
    for (const Node child : elements_in(original)) copy.append_copy(child);
    return copy;
}

std::string to_text(Node node) {
    std::ostringstream text;
    node.print(text, "", pugi::format_raw, pugi::encoding_utf8);
    return replace_all(text.str(), "\r", "&#13;");  // A bare CR would be read as a line feed.
}

}  // namespace htcgrid::xml
