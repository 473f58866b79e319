#include "gram_adapter/arc/activity.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "gram_adapter/arc/session_paths.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::arc {
namespace {

using xml::Node;
using xml::text_of;
using xml::trimmed_text_of;
using ElementReaders = std::map<std::string_view, std::function<void(Node)>>;

/// None of these changes what a job computes or delivers.
constexpr std::string_view harmless_elements =
    "Description Type Annotation ActivityOldID Rerun RemoteLogging ExpirationTime WipeTime Notification "
    "AccessControl CredentialService OperatingSystem NetworkInfo NodeAccess IndividualVirtualMemory "
    "DiskSpaceRequirement RemoteSessionAccess Benchmark Mandatory";
/// Neither do these options of a URL, which steer ARC's own transfers and its cache.
constexpr std::string_view harmless_options =
    "cache readonly threads blocksize secure httpgetpartial httpputpartial tcpnodelay";

std::int64_t whole_number(Node element, std::int64_t most) {
    const auto value = to_integer<std::int64_t>(trimmed_text_of(element));
    if (value && *value >= 0 && *value <= most) return *value;
    refuse("it must be a whole number from 0 to {}, and not {}", with_commas(most), quote(text_of(element)));
}

int count_in(Node element) {
    return static_cast<int>(whole_number(element, limits::nodes));
}

Duration seconds_in(Node element) {
    return std::chrono::seconds{whole_number(element, std::chrono::seconds{limits::time}.count())};
}

bool is_true(std::string_view text) {
    const std::string word = lower_case(trim(text));
    if (!is_listed(word, "true 1 yes false 0 no")) refuse("{} is neither true nor false", quote(text));
    return is_listed(word, "true 1 yes");
}

bool is_marked_optional(Node element) {
    return is_true(xml::attribute_of(element, "optional").value_or("false"));
}

std::string file_name_of(std::string_view text) {
    const std::optional<std::string> name = normal_session_path(text);
    if (!name || name->empty() || text.starts_with('/'))
        refuse("{} must be a relative path of at most {} bytes, without '..'", quote(text),
               limits::session_path_bytes);
    return *name;
}

/// WebDAV is HTTP, as far as reading and writing one file goes.
std::string with_plain_scheme(const std::string& url) {
    if (url.starts_with("davs://")) return "https" + url.substr(4);
    return url.starts_with("dav://") ? "http" + url.substr(3) : url;
}

class ActivityReader {
public:
    Activity read(Node description) {
        if (xml::local_name(description) != "ActivityDescription")
            refuse("a job is an ActivityDescription, and not {}", quote(xml::local_name(description)));
        read_children(description, {{"ActivityIdentification", [&](Node node) { read_identification(node); }},
                                    {"Application", [&](Node node) { read_application(node); }},
                                    {"Resources", [&](Node node) { read_resources(node); }},
                                    {"DataStaging", [&](Node node) { read_staging(node); }}});
        if (activity_.command.empty() || activity_.command.front().empty())
            refuse("the job names no executable");
        complete_files();
        return std::move(activity_);
    }

private:
    void read_children(Node parent, const ElementReaders& readers) {
        for (const Node child : xml::elements_in(parent)) {
            const std::string_view name = xml::local_name(child);
            with_subject([&] { return printable(name); },
                         [&] {
                             if (const auto reader = readers.find(name); reader != readers.end())
                                 return reader->second(child);
                             if (!is_listed(name, harmless_elements) && !is_marked_optional(child))
                                 refuse("this gateway cannot do that", Remedy{"leave it out"});
                             if (std::ranges::count(activity_.ignored, name) == 0)
                                 activity_.ignored.emplace_back(name);
                         });
        }
    }

    static std::function<void(Node)> into(std::string& text) {
        return [&text](Node node) { text = trimmed_text_of(node); };
    }

    static std::function<void(Node)> into(bool& flag) {
        return [&flag](Node node) { flag = is_true(text_of(node)); };
    }

    static void refuse_if_true(Node node) {
        if (is_true(text_of(node))) refuse("this gateway cannot do that", Remedy{"leave it out"});
    }

    void read_identification(Node node) {
        read_children(node, {{"Name", into(activity_.name)}});
        if (std::ssize(activity_.name) > limits::path_bytes)
            refuse("the limit for a job's name is {} bytes", with_commas(limits::path_bytes));
    }

    void read_application(Node application) {
        const auto stream = [](std::string& path) {
            return [&path](Node node) {
                path =
                    text_of(node).empty() || text_of(node) == "/dev/null" ? "" : file_name_of(text_of(node));
            };
        };
        read_children(application,
                      {{"Executable", [&](Node node) { read_executable(node); }},
                       {"Input", into(activity_.stdin_path)},
                       {"Output", stream(activity_.stdout_path)},
                       {"Error", stream(activity_.stderr_path)},
                       {"Environment",
                        [&](Node node) {
                            activity_.environment[trimmed_text_of(xml::element_in(node, "Name"))] =
                                text_of(xml::element_in(node, "Value"));
                        }},
                       {"LoggingDirectory", stream(activity_.log_directory)},
                       {"Priority", [&](Node node) { activity_.priority = count_in(node); }},
                       {"Key", into(activity_.client_key)},
                       {"DryRun", refuse_if_true}});
        if (std::ssize(activity_.client_key) > limits::label_bytes)
            refuse("the limit for a Key is {} bytes", limits::label_bytes);
    }

    void read_executable(Node executable) {
        std::vector<std::string>& command = activity_.command = {""};
        read_children(executable, {{"Path", [&](Node node) { command.front() = trimmed_text_of(node); }},
                                   {"Argument", [&](Node node) { command.push_back(text_of(node)); }},
                                   {"FailIfExitCodeNotEqualTo", [](Node node) {
                                        if (trimmed_text_of(node) != "0")
                                            refuse("only the exit status 0 counts as success here");
                                    }}});
    }

    void read_resources(Node resources) {
        const auto read_slots = [&](Node slots) {
            read_children(
                slots, {{"NumberOfSlots", [&](Node node) { activity_.slots = std::max(count_in(node), 1); }},
                        // With its attribute useNumberOfSlots it has no text, and all slots are on one node.
                        {"SlotsPerHost",
                         [&](Node node) {
                             activity_.slots_per_host = trimmed_text_of(node).empty() ? 0 : count_in(node);
                         }},
                        {"ExclusiveExecution", into(activity_.is_exclusive)}});
        };
        const auto read_cpu_time = [&](Node node) {
            activity_.cpu_time = std::max(activity_.cpu_time, seconds_in(node));
        };
        read_children(
            resources,
            {{"QueueName", into(activity_.queue)},
             {"Platform", into(activity_.platform)},
             {"RuntimeEnvironment", [&](Node node) { read_runtime_environment(node); }},
             {"SlotRequirement", read_slots},
             {"IndividualPhysicalMemory",
              [&](Node node) { activity_.memory_per_slot = whole_number(node, 1024 * gibibyte * 4); }},
             {"WallTime", [&](Node node) { activity_.wall_time = seconds_in(node); }},
             {"IndividualCPUTime", read_cpu_time},
             {"TotalCPUTime", read_cpu_time}});
    }

    void read_runtime_environment(Node element) {
        std::string name;
        std::string version;
        read_children(element, {{"Name", into(name)}, {"Version", into(version)}});
        RuntimeEnvironment environment =
            version.empty() ? parse_runtime_environment(name) : RuntimeEnvironment{name, version};
        environment.is_optional = is_marked_optional(element);
        activity_.runtime_environments.push_back(std::move(environment));
    }

    void read_staging(Node staging) {
        read_children(staging, {{"InputFile", [&](Node node) { read_input(node); }},
                                {"OutputFile", [&](Node node) { read_output(node); }},
                                {"DelegationID", [&](Node node) { read_delegation(node); }},
                                {"ClientDataPush", refuse_if_true}});
    }

    void read_delegation(Node node) {
        const std::string name = trimmed_text_of(node);
        if (!activity_.delegation.empty() && name != activity_.delegation)
            refuse("all of a job's files must use one delegation");
        activity_.delegation = name;
    }

    /// Reads a Source or a Target, with the further readers that only one of them has.
    std::string read_url(Node place, ElementReaders readers,
                         const std::function<bool(const std::string&, const std::string&)>& take_option) {
        std::string url;
        readers["URI"] = into(url);
        readers["DelegationID"] = [&](Node node) { read_delegation(node); };
        readers["Option"] = [&](Node option) {
            const std::string name = lower_case(trimmed_text_of(xml::element_in(option, "Name")));
            const std::string value = trimmed_text_of(xml::element_in(option, "Value"));
            if (!take_option(name, value) && !is_listed(name, harmless_options))
                refuse("this gateway cannot honour {}", quote(name), Remedy{"leave it out"});
        };
        read_children(place, readers);
        return with_plain_scheme(url);
    }

    void read_input(Node file) {
        UrlInput input;
        const auto take_option = [&](const std::string& name, const std::string& value) {
            if (name == "exec") input.executable = is_true(value);
            return name == "exec" || (name == "checksum" && value == "no");
        };
        // Several sources are copies of one file, so the first that the nodes can read will do.
        const auto read_source = [&](Node source) {
            std::string url = read_url(source, {}, take_option);
            if (input.url.empty() || !scheme_of(input.url)) input.url = std::move(url);
        };
        read_children(file, {{"Name", [&](Node node) { input.name = file_name_of(text_of(node)); }},
                             {"Source", read_source},
                             {"IsExecutable", into(input.executable)}});
        if (input.name.empty()) refuse("it has no Name");
        if (!input_names_.insert(input.name).second)
            refuse("two input files are named {}", quote(input.name));
        if (input.url.empty()) return activity_.client_inputs.push_back({input.name, input.executable});
        activity_.url_inputs.push_back(std::move(input));
    }

    void read_output(Node file) {
        const std::string given = text_of(xml::element_in(file, "Name"));
        if (given == "/dev/null") return;
        if (given.starts_with('@'))
            refuse("a list of outputs that the job writes is not supported",
                   Remedy{"name a directory, such as results/"});
        const std::string name = given == "/" ? "." : file_name_of(given);
        bool has_target = false;
        const auto read_target = [&](Node target) {
            UrlOutput output{.name = given.ends_with('/') ? name + "/" : name};
            const ElementReaders conditions{{"UseIfSuccess", into(output.on_success)},
                                            {"UseIfFailure", into(output.on_failure)},
                                            {"UseIfCancel", refuse_if_true}};
            output.url =
                read_url(target, conditions, [](const std::string& option, const std::string& value) {
                    return (option == "overwrite" && value == "yes") ||
                           (option == "checksum" && value == "no");
                });
            has_target = has_target || !output.url.empty();
            if (!output.url.empty()) activity_.url_outputs.push_back(std::move(output));
        };
        read_children(file, {{"Name", [](Node) {}}, {"Target", read_target}});
        if (!has_target) activity_.kept_outputs.push_back(name);
    }

    /// The streams are always kept, and the program may be run if it is one of the inputs.
    void complete_files() {
        std::vector<std::string>& kept = activity_.kept_outputs;
        kept.insert(kept.end(), {activity_.stdout_path, activity_.stderr_path});
        std::erase_if(
            kept, [&](const std::string& name) { return name.empty() || name == activity_.log_directory; });
        kept = without_covered_paths(std::move(kept));
        std::string& program = activity_.command.front();
        const std::string name = program.starts_with('/') ? "" : normal_session_path(program).value_or("");
        if (!input_names_.contains(name)) return;
        program = "./" + name;
        for (ClientInput& input : activity_.client_inputs)
            input.executable = input.executable || input.name == name;
        for (UrlInput& input : activity_.url_inputs)
            input.executable = input.executable || input.name == name;
    }

    Activity activity_;
    std::set<std::string> input_names_;
};

}  // namespace

Activity read_activity(xml::Node description) {
    return ActivityReader{}.read(description);
}

RuntimeEnvironment parse_runtime_environment(std::string_view text) {
    for (std::size_t hyphen = text.find('-'); hyphen != std::string_view::npos;
         hyphen = text.find('-', hyphen + 1)) {
        if (text.find_first_of("0123456789", hyphen) == hyphen + 1)
            return {std::string{text.substr(0, hyphen)}, std::string{text.substr(hyphen + 1)}};
    }
    return {std::string{text}, ""};
}

}  // namespace htcgrid::arc
