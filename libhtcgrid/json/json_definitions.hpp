// Defines the templates of json.hpp. It is slow to compile, so only the files that instantiate them include
// it.
#pragma once

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/json_shape.hpp"
#include "libhtcgrid/model/json_codec.hpp"
#include "libhtcgrid/model/task_fields.hpp"

namespace htcgrid::api {

using json_codec::Parsed;

struct Json {
    static constexpr bool omits_absent = false;

    static json_codec::Written write_bytes(const std::string& bytes) {
        return is_utf8(bytes) ? json_codec::Written(bytes)
                              : json_codec::Written{{"base64", to_base64(bytes)}};
    }

    static std::optional<std::string> read_bytes(const Parsed& json) {
        const auto encoded = json.find("base64");
        if (encoded == json.end() || !encoded->is_string()) return std::nullopt;
        return from_base64(encoded->get_ref<const std::string&>());
    }
};

/// A request with tasks and parameters, either of which may be a very long list.
template <class Message>
concept HasTaskList = std::same_as<decltype(Message::tasks), std::vector<TaskSpec>> &&
                      std::same_as<decltype(Message::parameters), std::vector<ParameterTable>>;

inline Parsed parse_text(std::string_view text, std::string_view subject) {
    try {
        return Parsed::parse(text);
    } catch (const Parsed::exception& error) {
        const std::string_view cause = error.what();
        refuse("{} is not valid JSON: {}", subject, printable(cause.substr(cause.find("] ") + 2, 200)));
    }
}

template <class Message>
Message read_message(Parsed json, bool is_strict, const char* subject = "the body") {
    Message message;
    json_codec::Reader<Json>{is_strict, subject}.read(json, message);
    return message;
}

/// Parses the tasks one at a time, and takes them out of the text.
inline std::vector<TaskSpec> extract_tasks(std::string& text, std::span<const std::string_view> elements) {
    std::vector<TaskSpec> tasks;
    tasks.reserve(elements.size());
    for (const std::string_view element : elements) {
        with_subject(
            [&] { return fmt::format("task {}", tasks.size() + 1); },
            [&] { tasks.push_back(read_message<TaskSpec>(parse_text(element, "it"), true, "a task")); });
    }
    if (!elements.empty())
        text.erase(elements.front().data() - text.data(), elements.back().end() - elements.front().begin());
    return tasks;
}

/// Appends a list without making its tree, which would take many times the room of its text.
template <class Item>
void append_list(std::string& text, const std::vector<Item>& items) {
    text += '[';
    for (const Item& item : items) {
        if (&item != items.data()) text += ',';
        if constexpr (std::same_as<Item, ParameterTable>) {
            append_list(text += R"({"names":)", item.names);
            append_list(text += R"(,"values":)", item.values);
            text += '}';
        } else {
            text += json_codec::write<Json>(item).dump();
        }
    }
    text += ']';
}

template <class Message>
std::string to_json(const Message& message) {
    if constexpr (HasTaskList<Message>) {
        json_codec::Written rest = json_codec::Written::object();
        for_each_field(message, [&]<class Member>(const char* name, const Member& member) {
            if constexpr (!std::same_as<Member, std::vector<TaskSpec>> &&
                          !std::same_as<Member, std::vector<ParameterTable>>)
                rest[name] = json_codec::write<Json>(member);
        });
        std::string text = rest.dump();
        text.pop_back();
        append_list(text += R"(,"parameters":)", message.parameters);
        append_list(text += R"(,"tasks":)", message.tasks);
        text += '}';
        return text;
    } else {
        return json_codec::write<Json>(message).dump();
    }
}

/// A program that finds no inputs must not get one task for its empty list. Many clients write the fields
/// that they do not use as empty lists, so this goes by a list that stands alone. Some always write `lines`.
inline void check_list_is_not_empty(const Parsed& request) {
    std::vector<std::string> lists{"array", "lines", "commands", "tasks", "parameters"};
    std::erase_if(
        lists, [&](const std::string& name) { return !request.contains(name) || !request[name].is_array(); });
    if (lists.size() != 1 || !is_one_of(lists.front(), {"tasks", "parameters"})) return;
    const bool is_open = request.contains("open") && request["open"] == true;
    if (request[lists.front()].empty() && !is_open)
        refuse("in the JSON, {} is an empty list, so there are no tasks", lists.front(),
               Remedy{"leave it out to run the command once"});
}

template <class Message>
Message parse_request(std::string text) {
    const std::vector<std::string_view> elements = check_shape(text, HasTaskList<Message>);
    std::vector<TaskSpec> tasks = extract_tasks(text, elements);
    Parsed json = parse_text(text, "the body");
    std::string{}.swap(text);  // A long list of lines is not to be in memory three times over.
    if (HasTaskList<Message> && tasks.empty()) check_list_is_not_empty(json);
    auto message = read_message<Message>(std::move(json), true);
    if constexpr (HasTaskList<Message>) {
        if (!tasks.empty()) message.tasks = std::move(tasks);
    }
    return message;
}

template <class Message>
Message parse_reply(std::string_view text) {
    return read_message<Message>(parse_text(text, "the reply"), false);
}

}  // namespace htcgrid::api
