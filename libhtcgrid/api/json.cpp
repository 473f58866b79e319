#include "libhtcgrid/api/json.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "libhtcgrid/api/doctor_fields.hpp"
#include "libhtcgrid/api/page_fields.hpp"
#include "libhtcgrid/api/site_fields.hpp"
#include "libhtcgrid/api/workflow_fields.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid::api {
namespace {

// Output keeps the order of the fields. Input uses the map-based type, since the ordered one finds a field in
// linear time.
using OutputJson = nlohmann::ordered_json;
using InputJson = nlohmann::json;

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept Vector = std::same_as<T, std::vector<typename T::value_type>>;

OutputJson write_bytes(const std::string& bytes) {
    return is_utf8(bytes) ? OutputJson(bytes) : OutputJson{{"base64", to_base64(bytes)}};
}

/// Writes a list of NAME=VALUE, since the keys of a JSON object cannot be arbitrary bytes.
OutputJson write_environment(const Environment& environment) {
    OutputJson list = OutputJson::array();
    for (const auto& [name, value] : environment)
        list.push_back(write_bytes(fmt::format("{}={}", name, value)));
    return list;
}

template <class T>
OutputJson write(const T& value) {
    if constexpr (std::same_as<T, std::string>) {
        return write_bytes(value);
    } else if constexpr (std::same_as<T, Environment>) {
        return write_environment(value);
    } else if constexpr (Optional<T>) {
        return value ? write(*value) : OutputJson{};
    } else if constexpr (Vector<T>) {
        OutputJson list = OutputJson::array();
        for (const auto& element : value) list.push_back(write(element));
        return list;
    } else if constexpr (Named<T>) {
        return name_of(value);
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::int64_t>(value);
    } else if constexpr (std::is_arithmetic_v<T>) {
        return value;
    } else if constexpr (std::same_as<T, Duration>) {
        return in_seconds(value);
    } else if constexpr (std::same_as<T, Timestamp>) {
        return write(value.time_since_epoch());
    } else {
        OutputJson object = OutputJson::object();
        Fields<T>::list(value, [&](const char* name, const auto& member) { object[name] = write(member); });
        return object;
    }
}

class Reader {
public:
    explicit Reader(bool is_strict) : is_strict_{is_strict} {}

    template <class T>
    void read(InputJson& json, T& value) {
        if constexpr (std::same_as<T, std::string>) {
            value = read_bytes(json);
        } else if constexpr (std::same_as<T, Environment>) {
            value = read_environment(json);
        } else if constexpr (Optional<T>) {
            read(json, value.emplace());
        } else if constexpr (Vector<T>) {
            expect(json.is_array(), "a list");
            value.reserve(json.size());
            for (InputJson& element : json) read(element, value.emplace_back());
        } else if constexpr (Named<T>) {
            value = parse_name<T>(read_bytes(json));
        } else if constexpr (std::same_as<T, bool>) {
            expect(json.is_boolean(), "true or false");
            value = json.get<bool>();
        } else if constexpr (std::is_enum_v<T>) {
            value = T{read_integer<std::int64_t>(json)};
        } else if constexpr (std::integral<T>) {
            value = read_integer<T>(json);
        } else if constexpr (std::same_as<T, double>) {
            value = read_number(json);
        } else if constexpr (std::same_as<T, Duration> || std::same_as<T, Timestamp>) {
            value = T{Duration{std::llround(read_number(json) * 1e6)}};
        } else {
            read_object(json, value);
        }
    }

private:
    void expect(bool holds, std::string_view what) const {
        if (!holds) refuse("in the JSON, {} must be {}", field_, what);
    }

    std::string read_bytes(InputJson& json) const {
        if (json.is_string()) return std::move(json.get_ref<std::string&>());
        const auto encoded = json.find("base64");
        std::optional<std::string> bytes;
        if (encoded != json.end() && encoded->is_string())
            bytes = from_base64(encoded->get_ref<std::string&>());
        expect(bytes.has_value(), R"(a string, or {"base64": "..."})");
        return std::move(bytes).value_or("");
    }

    Environment read_environment(InputJson& json) const {
        expect(json.is_array(), "a list of NAME=VALUE");
        Environment environment;
        for (InputJson& element : json) {
            const std::string entry = read_bytes(element);
            const std::size_t equals = entry.find('=');
            expect(equals != std::string::npos, "a list of NAME=VALUE");
            environment[entry.substr(0, equals)] = entry.substr(equals + 1);
        }
        return environment;
    }

    template <class Integer>
    [[nodiscard]] Integer read_integer(const InputJson& json) const {
        const bool fits = json.is_number_unsigned()
                              ? std::in_range<Integer>(json.get<std::uint64_t>())
                              : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>());
        expect(fits, "a whole number of ordinary size");
        return json.get<Integer>();
    }

    [[nodiscard]] double read_number(const InputJson& json) const {
        expect(json.is_number() && std::abs(json.get<double>()) < 1e12, "a number of ordinary size");
        return json.get<double>();
    }

    template <class Object>
    void read_object(InputJson& json, Object& object) {
        expect(json.is_object(), "an object");
        const char* const outer = field_;
        Fields<Object>::list(object, [&](const char* name, auto& member) {
            const auto found = json.find(name);
            if (found == json.end()) return;
            field_ = name;
            if (!found->is_null()) read(*found, member);
            json.erase(found);
        });
        field_ = outer;
        if (is_strict_ && !json.empty()) {
            refuse("in the JSON, {} has the unknown field {}", field_, quote(json.begin().key()));
        }
    }

    bool is_strict_;
    const char* field_ = "the body";
};

/// Parsed JSON takes many times the room of its text, so the values are counted first.
void check_json_limits(std::string_view text) {
    std::int64_t depth = 0;
    std::int64_t values = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (letter == '"') in_string = !in_string;
        if (letter == '\\') ++at;
        if (in_string) continue;
        if (letter == ']' || letter == '}') --depth;
        if ((letter == '[' || letter == '{') && ++depth > limits::request_depth) {
            fail(ErrorKind::too_large, "the JSON is nested deeper than the limit of {}",
                 limits::request_depth);
        }
        if ((letter == ',' || letter == '[' || letter == '{') && ++values > limits::request_values) {
            fail(ErrorKind::too_large, "the JSON has more values than the limit of {}: split the job",
                 with_commas(limits::request_values));
        }
    }
}

InputJson parse_text(std::string_view text) {
    try {
        return InputJson::parse(text);
    } catch (const InputJson::exception& error) {
        const std::string_view cause = error.what();
        refuse("the body is not valid JSON: {}", printable(cause.substr(cause.find("] ") + 2, 200)));
    }
}

template <class Message>
Message read_message(InputJson json, bool is_strict) {
    Message message;
    Reader{is_strict}.read(json, message);
    return message;
}

}  // namespace

template <class Message>
std::string to_json(const Message& message) {
    return write(message).dump();
}

template <class Message>
Message parse_request(std::string text) {
    check_json_limits(text);
    InputJson json = parse_text(text);
    std::string{}.swap(text);  // Free the text, or a long list of lines would be in memory three times.
    return read_message<Message>(std::move(json), true);
}

template <class Message>
Message parse_reply(std::string_view text) {
    return read_message<Message>(parse_text(text), false);
}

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
template std::string to_json(const WorkflowSubmission&);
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
template WorkflowSubmission parse_request(std::string);
template WaitRequest parse_request(std::string);
template FileList parse_request(std::string);
template LoginRequest parse_request(std::string);
template SiteDefinition parse_request(std::string);
template TicketRequest parse_request(std::string);
template TokenRequest parse_request(std::string);
template TrialRequest parse_request(std::string);

template AccountInfo parse_reply(std::string_view);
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
template SiteDefinition parse_reply(std::string_view);
template SiteList parse_reply(std::string_view);
template UsageList parse_reply(std::string_view);

}  // namespace htcgrid::api
