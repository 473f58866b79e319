#include "gram_adapter/language/xml_grammar.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::gram {
namespace {

using xml::Node;

enum class Content : std::uint8_t {
    word,      // Text, without the blanks around it.
    verbatim,  // Text, with the blanks around it.
    positive,
    natural,
    flag,
    choice,
    endpoint,
    elements,
    anything,
};

enum class Occurrence : std::uint8_t { optional, once, any_number, at_least_once };

struct Rule {
    std::string_view name;
    Content content = Content::word;
    Occurrence occurs = Occurrence::optional;
    std::span<const Rule> children{};
    std::string_view choices{};
};

using enum Content;
using enum Occurrence;

constexpr auto transfer_options = std::to_array<Rule>({
    {"rft:binary", flag},
    {"rft:blockSize", natural},
    {"rft:tcpBufferSize", natural},
    {"rft:notpt", flag},
    {"rft:parallelStreams", natural},
    {"rft:dcau", flag},
    {"rft:subjectName"},
    {"rft:destinationSubjectName"},
    {"rft:sourceSubjectName"},
    {"rft:userName"},
    {"rft:ignoreFilePermErr", flag},
});

constexpr auto transfer = std::to_array<Rule>({
    {"rft:transferId", natural},
    {"rft:sourceUrl", word, once},
    {"rft:destinationUrl", word, once},
    {"rft:attempts", natural},
    {"rft:rftOptions", elements, optional, transfer_options},
});

constexpr auto deletion_options = std::to_array<Rule>({{"rft:subjectName"}, {"rft:userName"}});

constexpr auto deletion = std::to_array<Rule>({
    {"rft:transferId", natural},
    {"rft:file", word, once},
    {"rft:deleteOptions", elements, optional, deletion_options},
});

constexpr auto staging = std::to_array<Rule>({
    {"rft:concurrency", natural},
    {"rft:maxAttempts", natural},
    {"rft:finishBy"},
    {"rft:transferCredentialEndpoint", endpoint},
    {"rft:transfer", elements, at_least_once, transfer},
    {"rft:rftOptions", elements, optional, transfer_options},
    {"rft:allOrNone", flag},
});

constexpr auto clean_up = std::to_array<Rule>({
    {"rft:concurrency", natural},
    {"rft:maxAttempts", natural},
    {"rft:finishBy"},
    {"rft:transferCredentialEndpoint", endpoint},
    {"rft:deletion", elements, at_least_once, deletion},
    {"rft:deleteOptions", elements, optional, deletion_options},
});

constexpr auto variable = std::to_array<Rule>({{"desc:name", word, once}, {"desc:value", verbatim, once}});

constexpr auto job_fields = std::to_array<Rule>({
    {"desc:factoryEndpoint", endpoint},
    {"desc:jobCredentialEndpoint", endpoint},
    {"desc:stagingCredentialEndpoint", endpoint},
    {"types:localUserId"},
    {"types:holdState",
     choice,
     optional,
     {},
     "Unsubmitted, StageIn, Pending, Active, Suspended, StageOut, CleanUp, Done, Failed"},
    {"desc:executable"},
    {"desc:directory"},
    {"desc:argument", verbatim, any_number},
    {"desc:environment", elements, any_number, variable},
    {"desc:stdin"},
    {"desc:stdout"},
    {"desc:stderr"},
    {"desc:count", positive},
    {"desc:libraryPath", word, any_number},
    {"desc:hostCount", positive},
    {"desc:project"},
    {"desc:queue"},
    {"desc:maxTime", natural},
    {"desc:maxWallTime", natural},
    {"desc:maxCpuTime", natural},
    {"desc:maxMemory", natural},
    {"desc:minMemory", natural},
    {"desc:jobType", choice, optional, {}, "single, multiple, mpi, condor"},
    {"desc:fileStageIn", elements, optional, staging},
    {"desc:fileStageOut", elements, optional, staging},
    {"desc:fileCleanUp", elements, optional, clean_up},
    {"desc:extensions", anything},
});

constexpr auto multi_job_fields = [] {
    std::array<Rule, job_fields.size() + 1> rules;
    std::ranges::copy(job_fields, rules.begin());
    rules.back() = {"desc:job", elements, at_least_once, job_fields};
    return rules;
}();

constexpr auto roots = std::to_array<Rule>({
    {"desc:job", elements, once, job_fields},
    {"desc:multiJob", elements, once, multi_job_fields},
});

bool is_same_word(std::string_view one, std::string_view other) {
    return one.size() == other.size() && lower_case(one) == lower_case(other);
}

std::string_view unit_of(std::string_view name) {
    if (name.ends_with("Time")) return " of minutes";
    return name.ends_with("Memory") ? " of MB" : "";
}

std::string tag(std::string_view name) {
    return fmt::format("<{}>", printable(xml::local_name(name).substr(0, 100)));
}

class Normaliser {
public:
    explicit Normaliser(const xml::Document& source) : source_{source} {}

    [[nodiscard]] const Rule& rule_for(Node element, std::span<const Rule> rules) const {
        std::vector<std::string_view> names;
        for (const Rule& rule : rules) {
            if (is_same_word(names.emplace_back(xml::local_name(rule.name)), xml::local_name(element)))
                return rule;
        }
        source_.refuse_at(element, fmt::format("{} has no place here; there can be: {}", tag(element.name()),
                                               fmt::join(names, ", ")));
    }

    [[nodiscard]] Node add(Node parent, Node element, const Rule& rule) const {
        if (rule.content == anything) return xml::add_with_content_of(parent, rule.name, element);
        if (rule.content == endpoint) return add_endpoint(parent, element, rule);
        if (rule.content != elements) return xml::add_element(parent, rule.name, value_of(element, rule));
        const Node added = xml::add_element(parent, rule.name);
        add_children(added, element, rule.children);
        return added;
    }

private:
    void add_children(Node added, Node element, std::span<const Rule> rules) const {
        if (const std::string text = xml::trimmed_text_of(element); !text.empty())
            source_.refuse_at(element, fmt::format("{} holds elements, and not the text {}",
                                                   tag(element.name()), quote(text)));
        std::vector<std::vector<Node>> found(rules.size());
        for (const Node child : xml::elements_in(element))
            found[&rule_for(child, rules) - rules.data()].push_back(child);
        for (std::size_t i = 0; i < rules.size(); ++i) {
            const Rule& rule = rules[i];
            if (found[i].empty() && (rule.occurs == once || rule.occurs == at_least_once))
                source_.refuse_at(element, fmt::format("{} lacks {}", tag(element.name()), tag(rule.name)));
            if (found[i].size() > 1 && rule.occurs <= once)
                source_.refuse_at(found[i][1], fmt::format("{} comes twice: remove one", tag(rule.name)));
            for (const Node child : found[i]) static_cast<void>(add(added, child, rule));
        }
    }

    [[nodiscard]] std::string value_of(Node element, const Rule& rule) const {
        const auto expect = [&](bool holds, std::string_view what, std::string_view text) {
            if (!holds)
                source_.refuse_at(element,
                                  fmt::format("{} must be {}, and not {}", tag(rule.name), what, text));
        };
        const std::vector<Node> inner = xml::elements_in(element);
        expect(inner.empty(), "text, with &lt; for <", inner.empty() ? "" : tag(inner.front().name()));
        if (rule.content == verbatim) return xml::text_of(element);
        std::string text = xml::trimmed_text_of(element);
        if (rule.content == word) return text;
        if (rule.content == positive || rule.content == natural) {
            const int least = rule.content == positive ? 1 : 0;
            const int value = to_integer<int>(text.substr(text.starts_with('+') ? 1 : 0)).value_or(-1);
            expect(value >= least,
                   fmt::format("a whole number{} from {} to 2147483647", unit_of(rule.name), least),
                   quote(text));
            return std::to_string(value);
        }
        const std::string_view choices = rule.content == flag ? "true, false, 1, 0" : rule.choices;
        for (std::string& one : comma_list(choices)) {
            if (is_same_word(one, text)) return std::move(one);
        }
        expect(false, fmt::format("one of {}", choices), quote(text));
        return text;
    }

    /// GT 4.2 has the key in ReferenceParameters.
    [[nodiscard]] Node add_endpoint(Node parent, Node element, const Rule& rule) const {
        const auto named = [](std::string_view name) {
            return [name](Node node) { return is_same_word(xml::local_name(node), name); };
        };
        const Node address = element.find_child(named("Address"));
        if (address.empty())
            source_.refuse_at(element, fmt::format("{} lacks <wsa:Address>", tag(rule.name)));
        const Node added = xml::add_element(parent, rule.name);
        xml::add_element(added, "wsa:Address", xml::trimmed_text_of(address));
        const std::string_view key_name =
            rule.name == "desc:factoryEndpoint" ? "job:ResourceID" : "dlg:DelegationKey";
        if (const Node key = element.find_node(named(xml::local_name(key_name))); !key.empty())
            xml::add_element(xml::add_element(added, "wsa:ReferenceProperties"), key_name,
                             xml::trimmed_text_of(key));
        return added;
    }

    const xml::Document& source_;
};

}  // namespace

xml::Node add_normal_form(xml::Node parent, const xml::Document& source, xml::Node job) {
    // Each subjob's extensions get a copy of the declarations around them.
    const auto subjobs = std::ranges::count_if(
        job.children(), [](Node child) { return is_same_word(xml::local_name(child), "job"); });
    std::int64_t declared = 0;
    for (const auto& [name, uri] : xml::declarations_at(job)) declared += std::ssize(name) + std::ssize(uri);
    if (subjobs > limits::subjobs)
        source.refuse_at(job,
                         fmt::format("the limit is {} jobs in a multiJob", with_commas(limits::subjobs)));
    if (declared > limits::xml_declaration_bytes)
        source.refuse_at(job, "the namespace declarations are longer than the limit of 16K");
    const Normaliser normaliser{source};
    return normaliser.add(parent, job, normaliser.rule_for(job, roots));
}

}  // namespace htcgrid::gram
