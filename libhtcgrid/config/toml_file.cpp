#include "libhtcgrid/config/toml_file.hpp"

#include <sstream>

#include <toml++/toml.h>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid {
namespace {

std::string text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* list = node.as_array()) {
        std::string text;
        for (const toml::node& element : *list) text += (text.empty() ? "" : ",") + text_of(element);
        return text;
    }
    refuse("the value must be a whole number or a text in quotation marks");
}

void read_value(const std::string& key, const toml::node& node, const TomlReaders& readers) {
    const auto reader = readers.find(key);
    if (reader != readers.end()) return reader->second(text_of(node));
    std::string known;
    for (const auto& entry : readers) known += (known.empty() ? "" : ", ") + entry.first;
    refuse("there is no such setting; the settings are {}", known);
}

void read_table(const toml::table& table, const std::string& prefix, const fs::path& file,
                const TomlReaders& readers) {
    for (const auto& [name, node] : table) {
        const std::string key = prefix + lower_case(name.str());
        if (const auto* inner = node.as_table()) {
            read_table(*inner, key + ".", file, readers);
            continue;
        }
        try {
            read_value(key, node, readers);
        } catch (const Error& error) {
            refuse("{}, line {}: {}: {}", printable(file.native()), node.source().begin.line, printable(key),
                   error.what());
        }
    }
}

}  // namespace

void read_toml_file(const fs::path& file, const TomlReaders& readers) {
    const std::string content = read_file(file, mebibyte);
    try {
        read_table(toml::parse(content), "", file, readers);
    } catch (const toml::parse_error& error) {
        refuse("{}, line {}: {}. The file must be TOML in UTF-8, with lines like: lease = \"30s\"",
               printable(file.native()), error.source().begin.line, printable(error.description()));
    }
}

std::string toml_quote(const std::string& text) {
    std::ostringstream out;
    out << toml::value<std::string>{text};
    return out.str();
}

}  // namespace htcgrid
