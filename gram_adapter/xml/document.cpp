// pugixml is forgiving. This file rejects input that it would accept but misread, or could not write again.
#include "gram_adapter/xml/document.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "gram_adapter/xml/nodes.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::xml {
namespace {

std::string in_utf8(std::string_view bytes) {
    const std::string declaration =
        lower_case(bytes.substr(0, bytes.starts_with("<?xml") ? bytes.find('>') : 0));
    const bool is_latin1 =
        declaration.find("8859-1\"") != std::string::npos || declaration.find("8859-1'") != std::string::npos;
    return to_utf8(bytes, is_latin1 ? "ISO-8859-1" : nullptr);
}

bool is_allowed(char32_t code) {
    return code == '\t' || code == '\n' || code == '\r' || (code >= ' ' && code < 0xd800) ||
           (code >= 0xe000 && code < 0xfffe) || (code >= 0x10000 && code <= 0x10ffff);
}

/// `name` is the text between & and ; in an entity or character reference.
bool is_known_reference(std::string_view name) {
    constexpr std::array entities{"amp", "lt", "gt", "quot", "apos"};
    if (!name.starts_with('#')) return std::ranges::count(entities, name) > 0;
    const bool is_hex = name.starts_with("#x");
    name.remove_prefix(is_hex ? 2 : 1);
    std::uint32_t code = 0;
    return std::from_chars(name.begin(), name.end(), code, is_hex ? 16 : 10).ptr == name.end() &&
           is_allowed(code);
}

}  // namespace

Document::Document(std::string_view bytes, std::string source) : source_{std::move(source)} {
    if (std::ssize(bytes) > limits::xml_bytes)
        fail(ErrorKind::too_large, "{} is larger than the limit of {}", source_,
             format_size(limits::xml_bytes));
    text_ = in_utf8(bytes);
    check_characters();
    if (std::ranges::count(text_, '<') > limits::xml_nodes) {
        fail(ErrorKind::too_large, "{} has more tags than the limit of {}", source_,
             with_commas(limits::xml_nodes));
    }
    if (text_.find('&') != std::string::npos) {
        parse(pugi::parse_cdata);
        check_references();
    }
    parse(pugi::parse_default);
    if (!root()) refuse("{} holds no XML", source_);
    for (const pugi::xml_node node : tree_.children()) {
        if (node != root() && (node.type() == pugi::node_element || !trim(node.value()).empty()))
            refuse_at(node, fmt::format("there is something outside <{}>", printable(root().name())));
    }
    check_element(root(), 1);
}

void Document::check_characters() const {
    std::size_t offset = 0;
    for (const std::string_view line : split(text_, '\n')) {
        const auto is_control = [](unsigned char byte) { return byte < ' ' && !is_allowed(byte); };
        if (!is_utf8(line)) refuse_at(offset, "it is not UTF-8", Remedy{"save it as that"});
        if (std::ranges::any_of(line, is_control)) refuse_at(offset, "XML cannot hold a control character");
        offset += line.size() + 1;
    }
}

void Document::parse(unsigned options) {
    options |= pugi::parse_ws_pcdata | pugi::parse_fragment | pugi::parse_doctype;
    const pugi::xml_parse_result result =
        tree_.load_buffer(text_.data(), text_.size(), options, pugi::encoding_utf8);
    for (const pugi::xml_node node : tree_.children()) {
        if (node.type() == pugi::node_doctype) refuse_at(node, "a DTD is not allowed", Remedy{"remove it"});
    }
    if (!result) refuse_at(result.offset, "it is not well-formed XML: " + lower_case(result.description()));
}

/// The tree must have been parsed with its references left as they were written.
void Document::check_references() const {
    const auto check = [&](pugi::xml_node node, std::string_view text) {
        for (std::size_t at = text.find('&'); at != std::string_view::npos; at = text.find('&', at + 1)) {
            const std::size_t end = text.substr(at, 16).find(';');
            if (end != std::string_view::npos && is_known_reference(text.substr(at + 1, end - 1))) continue;
            refuse_at(node.offset_debug() + (node.type() == pugi::node_pcdata ? at : 0),
                      "this & starts nothing that XML knows", Remedy{"for the character, write &amp;"});
        }
    };
    tree_.find_node([&](pugi::xml_node node) {
        if (node.type() == pugi::node_pcdata) check(node, node.value());
        for (const pugi::xml_attribute attribute : node.attributes()) check(node, attribute.value());
        return false;
    });
}

void Document::check_element(pugi::xml_node element, int depth) const {
    if (depth > limits::xml_depth)
        refuse_at(element, fmt::format("it is nested deeper than the limit of {}", limits::xml_depth));
    std::set<std::string_view> names;
    for (const pugi::xml_attribute attribute : element.attributes()) {
        if (!names.insert(attribute.name()).second)
            refuse_at(element, fmt::format("the attribute {} comes twice", quote(attribute.name())));
        if (std::ssize(names) > limits::xml_attributes)
            refuse_at(element, fmt::format("an element has more attributes than the limit of {}",
                                           limits::xml_attributes));
    }
    for (const pugi::xml_node child : elements_in(element)) check_element(child, depth + 1);
}

void Document::refuse_at(pugi::xml_node node, std::string_view problem, const Remedy& remedy) const {
    refuse_at(std::max<std::ptrdiff_t>(node.offset_debug(), 0), problem, remedy);
}

void Document::refuse_at(std::size_t offset, std::string_view problem, const Remedy& remedy) const {
    const char line_end = text_.find('\n') == std::string::npos ? '\r' : '\n';
    refuse("{}, line {}: {}", source_,
           1 + std::ranges::count(std::string_view{text_}.substr(0, offset), line_end), problem,
           Remedy{remedy});
}

}  // namespace htcgrid::xml
