#include "libhtcgrid/api/json.hpp"

#include "libhtcgrid/api/fields.hpp"
#include "libhtcgrid/api/json_shape.hpp"
#include "libhtcgrid/model/json_codec.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/system/crypto.hpp"

namespace htcgrid::api {
namespace {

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

template <class Message>
concept HasTaskList = std::same_as<decltype(Message::tasks), std::vector<TaskSpec>>;

Parsed parse_text(std::string_view text, std::string_view subject) {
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
std::vector<TaskSpec> extract_tasks(std::string& text, std::span<const std::string_view> elements) {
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

}  // namespace

template <class Message>
std::string to_json(const Message& message) {
    if constexpr (HasTaskList<Message>) {
        // The tree of a long list of tasks would take many times the room of its text.
        json_codec::Written rest = json_codec::Written::object();
        for_each_field(message, [&]<class Member>(const char* name, const Member& member) {
            if constexpr (!std::same_as<Member, std::vector<TaskSpec>>)
                rest[name] = json_codec::write<Json>(member);
        });
        std::string text = rest.dump();
        text.pop_back();
        text += R"(,"tasks":[)";
        for (const TaskSpec& task : message.tasks) {
            if (&task != message.tasks.data()) text += ',';
            text += json_codec::write<Json>(task).dump();
        }
        return text += "]}";
    } else {
        return json_codec::write<Json>(message).dump();
    }
}

template <class Message>
Message parse_request(std::string text) {
    const std::vector<std::string_view> elements = check_shape(text, HasTaskList<Message>);
    std::vector<TaskSpec> tasks = extract_tasks(text, elements);
    Parsed json = parse_text(text, "the body");
    std::string{}.swap(text);  // A long list of lines is not to be in memory three times over.
    auto message = read_message<Message>(std::move(json), true);
    if constexpr (HasTaskList<Message>) {
        if (!tasks.empty()) message.tasks = std::move(tasks);
    }
    return message;
}

TaskSpec parse_task(std::string_view text) {
    static_cast<void>(check_shape(text, false));
    return read_message<TaskSpec>(parse_text(text, "it"), true, "a task");
}

template <class Message>
Message parse_reply(std::string_view text) {
    return read_message<Message>(parse_text(text, "the reply"), false);
}

template std::string to_json(const AddedTasks&);
template std::string to_json(const AccountInfo&);
template std::string to_json(const Affected&);
template std::string to_json(const CampaignReport&);
template std::string to_json(const ClusterInfo&);
template std::string to_json(const ClusterList&);
template std::string to_json(const doctor::Report&);
template std::string to_json(const Discovery&);
template std::string to_json(const EventList&);
template std::string to_json(const Explanation&);
template std::string to_json(const Exports&);
template std::string to_json(const Failure&);
template std::string to_json(const FarmStatus&);
template std::string to_json(const FileList&);
template std::string to_json(const FileState&);
template std::string to_json(const History&);
template std::string to_json(const JobDescription&);
template std::string to_json(const JobGraph&);
template std::string to_json(const JobList&);
template std::string to_json(const JobStatus&);
template std::string to_json(const JobSummary&);
template std::string to_json(const Layout&);
template std::string to_json(const Link&);
template std::string to_json(const Load&);
template std::string to_json(const Login&);
template std::string to_json(const OutputPage&);
template std::string to_json(const Overview&);
template std::string to_json(const PageAddress&);
template std::string to_json(const NewTasks&);
template std::string to_json(const StreamEvent&);
template std::string to_json(const Submitted&);
template std::string to_json(const TaskOutput&);
template std::string to_json(const TaskPage&);
template std::string to_json(const TaskStatus&);
template std::string to_json(const TokenInfo&);
template std::string to_json(const TokenList&);
template std::string to_json(const TokenRequest&);
template std::string to_json(const IssuedTicket&);
template std::string to_json(const PartitionList&);
template std::string to_json(const PoolList&);
template std::string to_json(const PoolRequest&);
template std::string to_json(const SiteDefinition&);
template std::string to_json(const SiteInfo&);
template std::string to_json(const SiteList&);
template std::string to_json(const TicketRequest&);
template std::string to_json(const TrialReport&);
template std::string to_json(const TrialRequest&);
template std::string to_json(const UsageList&);
template std::string to_json(const WaitRequest&);

template CampaignReport parse_request(std::string);
template JobDescription parse_request(std::string);
template NewTasks parse_request(std::string);
template WaitRequest parse_request(std::string);
template FileList parse_request(std::string);
template LoginRequest parse_request(std::string);
template PoolRequest parse_request(std::string);
template SiteDefinition parse_request(std::string);
template TicketRequest parse_request(std::string);
template TokenRequest parse_request(std::string);
template TrialRequest parse_request(std::string);

template AccountInfo parse_reply(std::string_view);
template AddedTasks parse_reply(std::string_view);
template Affected parse_reply(std::string_view);
template CampaignReport parse_reply(std::string_view);
template doctor::Report parse_reply(std::string_view);
template Explanation parse_reply(std::string_view);
template Exports parse_reply(std::string_view);
template Failure parse_reply(std::string_view);
template FileList parse_reply(std::string_view);
template FileState parse_reply(std::string_view);
template JobList parse_reply(std::string_view);
template JobStatus parse_reply(std::string_view);
template Link parse_reply(std::string_view);
template Load parse_reply(std::string_view);
template OutputPage parse_reply(std::string_view);
template Overview parse_reply(std::string_view);
template Submitted parse_reply(std::string_view);
template TaskPage parse_reply(std::string_view);
template TokenInfo parse_reply(std::string_view);
template TokenList parse_reply(std::string_view);
template IssuedTicket parse_reply(std::string_view);
template PartitionList parse_reply(std::string_view);
template PoolList parse_reply(std::string_view);
template SiteDefinition parse_reply(std::string_view);
template SiteList parse_reply(std::string_view);
template UsageList parse_reply(std::string_view);

}  // namespace htcgrid::api
