#include "libhtcgrid/config/toml_file.hpp"

#include <algorithm>
#include <sstream>

#include <toml++/toml.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

std::string text_of(const toml::node& node) {
    if (const auto* text = node.as_string()) return replace_all(text->get(), "\r\n", "\n");
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
    if (const auto* list = node.as_array()) {
        std::string text;
        for (const toml::node& element : *list) text += (text.empty() ? "" : ",") + text_of(element);
        return text;
    }
    refuse("the value must be a number, true, false, or a text in quotation marks");
}

void read_value(const std::string& key, const toml::node& node, const TomlReaders& readers) {
    if (const auto reader = readers.find(key); reader != readers.end()) return reader->second(text_of(node));
    const auto of_words = readers.find(key + "[words]");
    if (of_words != readers.end() && node.is_string() && text_of(node).find(' ') != std::string::npos)
        refuse(R"(write it as a list, such as ["-n", "100"], so that it is clear where each ends)");
    if (const auto reader = of_words != readers.end() ? of_words : readers.find(key + "[]");
        reader != readers.end()) {
        if (!node.is_array()) return reader->second(text_of(node));
        for (const toml::node& element : *node.as_array()) reader->second(text_of(element));
        return;
    }
    if (const auto reader = readers.find(key + "{}"); reader != readers.end()) {
        if (!node.is_table()) refuse("the value must be a table, such as {{ KEY = VALUE, KEY = VALUE }}");
        for (const auto& [name, value] : *node.as_table())
            reader->second(fmt::format("{}={}", name.str(), text_of(value)));
        return;
    }
    std::string known;
    for (const auto& entry : readers)
        known += (known.empty() ? "" : ", ") + entry.first.substr(0, entry.first.find_first_of("[{"));
    refuse("there is no such setting; the settings are {}", known);
}

class TomlTableReader {
public:
    TomlTableReader(const fs::path& file, const std::vector<TomlNamedTables>& named_tables)
        : file_{file}, named_tables_{named_tables} {}

    /// The readers' keys begin with `prefix`. In messages, `place` is put before the key.
    void read_table(const toml::table& table, const TomlReaders& readers, const std::string& prefix,
                    const std::string& place) const {
        for (const auto& [name, node] : table) {
            const std::string key = prefix + replace_all(lower_case(name.str()), "-", "_");
            const toml::table* const inner = node.as_table();
            const auto group = place.empty() ? std::ranges::find(named_tables_, key, &TomlNamedTables::key)
                                             : named_tables_.end();
            if (group != named_tables_.end() && group->is_list) {
                read_list_of_tables(*group, node);
            } else if (inner == nullptr && group != named_tables_.end()) {
                with_location(node, key,
                              [&] { refuse("write each as a table with a name: [{}.NAME]", key); });
            } else if (inner == nullptr || readers.contains(key + "{}")) {
                with_location(node, place + key, [&, &value = node] { read_value(key, value, readers); });
            } else if (group != named_tables_.end()) {
                read_named_tables(*group, *inner);
            } else {
                read_table(*inner, readers, key + ".", place);
            }
        }
    }

private:
    void read_list_of_tables(const TomlNamedTables& group, const toml::node& list) const {
        if (!list.is_array_of_tables())
            with_location(list, group.key, [&] { refuse("begin each with the line [[{}]]", group.key); });
        for (const toml::node& node : *list.as_array()) {
            read_table(*node.as_table(), group.open(""), "", group.key + ".");
            with_location(node, group.key, group.close);
        }
    }

    void read_named_tables(const TomlNamedTables& group, const toml::table& members) const {
        for (const auto& [name, node] : members) {
            const std::string place = fmt::format("{}.{}", group.key, name.str());
            if (!node.is_table())
                with_location(node, place,
                              [&] { refuse("it belongs in a table such as [{}.NAME]", group.key); });
            read_table(*node.as_table(), group.open(std::string{name.str()}), "", place + ".");
            with_location(node, place, group.close);
        }
    }

    void with_location(const toml::node& node, const std::string& key,
                       const std::function<void()>& work) const {
        try {
            work();
        } catch (const Error& error) {
            refuse("{}, line {}: {}: {}", printable(file_.native()), node.source().begin.line, printable(key),
                   error.what());
        }
    }

    const fs::path& file_;
    const std::vector<TomlNamedTables>& named_tables_;
};

}  // namespace

void read_toml_file(const fs::path& file, const TomlReaders& readers,
                    const std::vector<TomlNamedTables>& named_tables) {
    read_toml(read_file(file, mebibyte), file, readers, named_tables);
}

void read_toml(std::string_view content, const fs::path& file, const TomlReaders& readers,
               const std::vector<TomlNamedTables>& named_tables) {
    try {
        TomlTableReader{file, named_tables}.read_table(toml::parse(content), readers, "", "");
    } catch (const toml::parse_error& error) {
        refuse("{}, line {}: {}. The file must be TOML in UTF-8, with lines like: name = \"text\"",
               printable(file.native()), error.source().begin.line, printable(error.description()));
    }
}

std::string toml_quote(const std::string& text) {
    std::ostringstream out;
    out << toml::value<std::string>{text};
    return out.str();
}

}  // namespace htcgrid
