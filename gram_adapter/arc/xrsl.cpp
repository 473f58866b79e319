#include "gram_adapter/arc/xrsl.hpp"

#include <algorithm>
#include <set>

#include "gram_adapter/arc/activity.hpp"
#include "gram_adapter/language/rsl_substitution.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::arc {
namespace {

namespace rsl = gram::rsl;

enum class ValueForm { text, time, mebibytes };

struct PlainAttribute {
    std::string_view name;
    std::string_view path;  ///< That of its element, below the ActivityDescription.
    ValueForm form = ValueForm::text;
};

constexpr auto plain_attributes = std::to_array<PlainAttribute>({
    {"jobname", "ActivityIdentification/Name"},
    {"executable", "Application/Executable/Path"},
    {"stdin", "Application/Input"},
    {"stdout", "Application/Output"},
    {"stderr", "Application/Error"},
    {"gmlog", "Application/LoggingDirectory"},
    {"priority", "Application/Priority"},
    {"dryrun", "Application/DryRun"},
    {"queue", "Resources/QueueName"},
    {"architecture", "Resources/Platform"},
    {"count", "Resources/SlotRequirement/NumberOfSlots"},
    {"countpernode", "Resources/SlotRequirement/SlotsPerHost"},
    {"exclusiveexecution", "Resources/SlotRequirement/ExclusiveExecution"},
    {"memory", "Resources/IndividualPhysicalMemory", ValueForm::mebibytes},
    {"walltime", "Resources/WallTime", ValueForm::time},
    {"cputime", "Resources/TotalCPUTime", ValueForm::time},
    {"delegationid", "DataStaging/DelegationID"},
});

/// These steer a client's choice of a site, or ARC's own bookkeeping.
constexpr std::string_view attributes_without_effect =
    "acl action benchmarks cache clientsoftware clientxrsl cluster credentialserver disk ftpthreads hostname "
    "jobreport lifetime middleware nodeaccess notify opsys rerun savestate";

/// Reads "3600", "2 hours" or "1 hour, 30 minutes".
std::int64_t seconds_of(const std::string& text) {
    if (const auto seconds = to_integer<std::int64_t>(trim(text))) return *seconds;
    std::string brief = replace_all(replace_all(lower_case(text), ",", ""), " ", "");
    for (const std::string unit : {"days", "day", "hours", "hour", "minutes", "minute", "seconds", "second"})
        brief = replace_all(brief, unit, unit.substr(0, 1));
    return std::chrono::ceil<std::chrono::seconds>(parse_duration(brief)).count();
}

std::string in_adl_units(const std::string& text, ValueForm form) {
    if (form == ValueForm::text) return text;
    if (form == ValueForm::time) return std::to_string(seconds_of(text));
    const auto count = to_integer<int>(trim(text));
    if (!count) refuse("{} is not a number of megabytes", quote(text));
    return std::to_string(*count * mebibyte);
}

std::vector<std::string> literals_in(const std::vector<rsl::Value>& values, std::size_t least,
                                     std::size_t most, std::string_view shape) {
    if (!rsl::is_flat(values, least, most)) refuse("it takes {}", shape);
    std::vector<std::string> texts;
    texts.reserve(values.size());
    for (const rsl::Value& value : values) {
        // XML cannot hold these, and an escape in their place would change the job.
        const auto is_control = [](unsigned char byte) {
            return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
        };
        if (!is_utf8(value.text) || std::ranges::any_of(value.text, is_control))
            refuse("{} is not plain text in UTF-8", quote(value.text));
        texts.push_back(value.text);
    }
    return texts;
}

class AdlWriter {
public:
    std::string write(const rsl::Spec& job) {
        if (job.symbol != "&") refuse("a job in xRSL starts with &");
        for (const rsl::Spec& relation : job.children) {
            if (relation.attribute.empty())
                refuse("a job has only relations, and no {} within it", relation.symbol);
            with_subject(
                [&] { return fmt::format("line {}: {}", relation.at.line, printable(relation.attribute)); },
                [&] { add(relation); });
        }
        finish();
        return xml::to_text(root_);
    }

private:
    /// Returns the element at that path, which it makes if necessary.
    xml::Node element_at(std::string_view path) {
        xml::Node node = root_;
        for (const std::string_view name : split(path, '/')) {
            const xml::Node found = node.child(std::string{name}.c_str());
            node = found.empty() ? xml::add_element(node, name) : found;
        }
        return node;
    }

    void add(const rsl::Spec& relation) {
        constexpr std::size_t any = limits::xml_nodes;
        const std::string name = lower_case(replace_all(relation.attribute, "_", ""));
        if (is_listed(name, attributes_without_effect)) return;
        const bool is_least_version = name == "runtimeenvironment" && relation.symbol == ">=";
        if (relation.symbol != "=" && !is_least_version) refuse("it takes only =");
        if (name == "rslsubstitution") {
            for (const rsl::Value& pair : relation.values) substitution_.define(pair);
            return;
        }
        const std::vector<rsl::Value> values = substitution_.apply(relation.values);
        const auto one_value = [&] { return literals_in(values, 1, 1, "one value").front(); };
        if (const auto* const plain = std::ranges::find(plain_attributes, name, &PlainAttribute::name);
            plain != plain_attributes.end()) {
            element_at(plain->path).text() = in_adl_units(one_value(), plain->form).c_str();
        } else if (name == "arguments") {
            arguments_ = literals_in(values, 1, any, "a list of words");
        } else if (name == "executables") {
            std::ranges::copy(literals_in(values, 1, any, "a list of names"),
                              std::inserter(executables_, executables_.end()));
        } else if (name == "join") {
            joins_streams_ = is_listed(lower_case(one_value()), "yes true");
        } else if (name == "runtimeenvironment") {
            add_runtime_environment(one_value(), is_least_version);
        } else if (is_listed(name, "environment inputfiles outputfiles")) {
            for (const rsl::Value& pair : values)
                add_pair(name, literals_in(pair.children, 2, any, "pairs such as (NAME VALUE)"));
        } else {
            refuse("this gateway does not know that attribute, or cannot honour it");
        }
    }

    void add_runtime_environment(const std::string& text, bool is_least_version) {
        const RuntimeEnvironment environment = parse_runtime_environment(text);
        const xml::Node element = xml::add_element(element_at("Resources"), "RuntimeEnvironment");
        xml::add_element(element, "Name", environment.name);
        if (!environment.version.empty())
            xml::add_element(element, "Version", environment.version + (is_least_version ? "+" : ""));
    }

    void add_pair(const std::string& attribute, const std::vector<std::string>& words) {
        if (attribute == "environment") {
            if (words.size() > 2) refuse("it takes pairs such as (NAME VALUE)");
            const xml::Node variable = xml::add_element(element_at("Application"), "Environment");
            xml::add_element(variable, "Name", words[0]);
            xml::add_element(variable, "Value", words[1]);
            return;
        }
        const bool is_input = attribute == "inputfiles";
        const xml::Node file =
            xml::add_element(element_at("DataStaging"), is_input ? "InputFile" : "OutputFile");
        xml::add_element(file, "Name", words[0]);
        // In place of a URL, a file that the client moves has nothing, its size, or its path on the client.
        if (!is_url(words[1])) return;
        const xml::Node place = xml::add_element(file, is_input ? "Source" : "Target");
        xml::add_element(place, "URI", words[1]);
        for (const std::string& text : std::span{words}.subspan(2)) {
            const std::size_t equals = std::min(text.find('='), text.size());
            const xml::Node option = xml::add_element(place, "Option");
            xml::add_element(option, "Name", text.substr(0, equals));
            xml::add_element(option, "Value", text.substr(std::min(equals + 1, text.size())));
        }
    }

    void finish() {
        // Old clients put the program first among the arguments, in place of `executable`.
        xml::Node path = element_at("Application/Executable/Path");
        if (path.text().empty() && !arguments_.empty()) {
            path.text() = arguments_.front().c_str();
            arguments_.erase(arguments_.begin());
        }
        for (const std::string& argument : arguments_) xml::add_element(path.parent(), "Argument", argument);
        if (joins_streams_)
            element_at("Application/Error").text() = xml::text_of(element_at("Application/Output")).c_str();
        for (const xml::Node file : xml::elements_in(element_at("DataStaging"), "InputFile")) {
            if (executables_.contains(xml::text_of(file.child("Name"))))
                xml::add_element(file, "IsExecutable", "true");
        }
        root_.append_attribute("xmlns") = "http://www.eu-emi.eu/es/2010/12/adl";
    }

    pugi::xml_document document_;
    xml::Node root_ = document_.append_child("ActivityDescription");
    rsl::Substitution substitution_{{}};
    std::vector<std::string> arguments_;
    std::set<std::string> executables_;
    bool joins_streams_ = false;
};

}  // namespace

std::string xrsl_to_adl(const rsl::Spec& job) {
    return AdlWriter{}.write(job);
}

}  // namespace htcgrid::arc
