#include "gram_adapter/language/xml_job.hpp"

#include "gram_adapter/language/xml_grammar.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/gang.hpp"

namespace htcgrid::gram {
namespace {

using xml::element_in;
using xml::Node;

std::string text_in(Node parent, std::string_view name) {
    return xml::text_of(element_in(parent, name));
}

std::string key_of(Node endpoint) {
    if (endpoint.empty()) return "";
    std::string key = text_in(element_in(endpoint, "ReferenceProperties"), "DelegationKey");
    if (key.empty()) refuse("<{}> has no DelegationKey", xml::local_name(endpoint));
    return key;
}

/// The transfer's own options take precedence over those of its stage.
std::string subject_in(Node transfer, std::string_view name) {
    for (const Node holder : {transfer, transfer.parent()}) {
        for (const std::string_view option : {name, std::string_view{"subjectName"}}) {
            if (std::string subject = text_in(holder.child("rft:rftOptions"), option); !subject.empty())
                return subject;
        }
    }
    return "";
}

StageRequest read_stage(Node stage) {
    StageRequest request{.attempts = to_integer<int>(text_in(stage, "maxAttempts")),
                         .credential = key_of(element_in(stage, "transferCredentialEndpoint"))};
    for (const Node transfer : xml::elements_in(stage, "transfer")) {
        if (std::ssize(request.transfers) == limits::staged_files)
            fail(ErrorKind::too_large, "the limit is {} files to move in one stage",
                 with_commas(limits::staged_files));
        request.transfers.push_back({.from = text_in(transfer, "sourceUrl"),
                                     .to = text_in(transfer, "destinationUrl"),
                                     .from_subject = subject_in(transfer, "sourceSubjectName"),
                                     .to_subject = subject_in(transfer, "destinationSubjectName")});
    }
    for (const Node deletion : xml::elements_in(stage, "deletion"))
        request.transfers.push_back({.from = text_in(deletion, "file")});
    return request;
}

void read_extensions(Node extensions, GramJob& job) {
    for (const Node extension : xml::elements_in(extensions)) {
        const std::string name = lower_case(xml::local_name(extension));
        const std::string value = xml::trimmed_text_of(extension);
        if (name == "jobname") {
            job.name = value;
        } else if (name == "nodemode" || name == "mode") {
            const auto mode = find_name<NodeMode>(lower_case(value));
            if (!mode)
                refuse("the extension <{}> must be vn or co, and not {}", xml::local_name(extension),
                       quote(value));
            job.mode = *mode;
        } else if (name == "jointstart") {
            job.joint_start = value.empty() ? GangOptions{}.timeout : parse_duration(value);
        } else if (name == "streaming") {
            job.is_streamed = true;
        } else {
            job.ignored_extensions.emplace_back(xml::local_name(extension));
        }
    }
}

}  // namespace

XmlJob::XmlJob(const xml::Document& source, xml::Node job) {
    add_normal_form(tree_, source, job);
    if (!is_multi()) return;
    std::int64_t defaults = 0;
    for (const Node field : root().children())
        defaults += xml::local_name(field) == "job" ? 0 : std::ssize(xml::to_text(field));
    if (defaults * std::ssize(jobs()) > limits::multijob_bytes)
        source.refuse_at(job, "its subjobs, with their defaults, are larger than the limit of " +
                                  format_size(limits::multijob_bytes));
}

XmlJob XmlJob::parse(std::string_view text, std::string source) {
    if (trim(text).starts_with('&') || trim(text).starts_with('+'))
        refuse("{} is RSL, and not the XML of WS-GRAM", source);
    const xml::Document document{text, std::move(source)};
    return {document, document.root()};
}

std::vector<Node> XmlJob::jobs() const {
    return is_multi() ? xml::elements_in(root(), "job") : std::vector{root()};
}

GramJob XmlJob::read(Node job) const {
    const auto holder_of = [&](std::string_view name) {
        return element_in(job, name).empty() ? root() : job;
    };
    const auto field = [&](std::string_view name) { return element_in(holder_of(name), name); };
    const auto text = [&](std::string_view name) { return xml::text_of(field(name)); };
    const auto number = [&](std::string_view name, int otherwise = 0) {
        return to_integer<int>(text(name)).value_or(otherwise);
    };
    const auto texts = [&](std::string_view name) {
        std::vector<std::string> all;
        for (const Node one : xml::elements_in(holder_of(name), name)) all.push_back(xml::text_of(one));
        return all;
    };
    GramJob result{.factory_address = text_in(field("factoryEndpoint"), "Address"),
                   .job_credential = key_of(field("jobCredentialEndpoint")),
                   .staging_credential = key_of(field("stagingCredentialEndpoint")),
                   .local_user = text("localUserId"),
                   .hold_state = text("holdState"),
                   .executable = text("executable"),
                   .directory = text("directory"),
                   .arguments = texts("argument"),
                   .stdin_path = text("stdin"),
                   .stdout_path = text("stdout"),
                   .stderr_path = text("stderr"),
                   .library_paths = texts("libraryPath"),
                   .type = find_name<JobType>(text("jobType")).value_or(JobType::multiple),
                   .count = number("count", 1),
                   .host_count = number("hostCount", 1),
                   .project = text("project"),
                   .queue = text("queue"),
                   .wall_time = std::chrono::minutes{number("maxWallTime", number("maxTime"))},
                   .cpu_time = std::chrono::minutes{number("maxCpuTime")},
                   .max_memory = number("maxMemory") * mebibyte,
                   .min_memory = number("minMemory") * mebibyte,
                   .stage_in = read_stage(field("fileStageIn")),
                   .stage_out = read_stage(field("fileStageOut")),
                   .clean_up = read_stage(field("fileCleanUp"))};
    for (const Node variable : xml::elements_in(holder_of("environment"), "environment"))
        result.environment.emplace_back(text_in(variable, "name"), text_in(variable, "value"));
    if (job != root()) read_extensions(element_in(root(), "extensions"), result);
    read_extensions(element_in(job, "extensions"), result);
    return result;
}

std::string XmlJob::to_text(Node job) {
    pugi::xml_document document;
    const Node copy = document.append_copy(job);
    xml::declare(copy, {"desc", "types", "rft", "wsa", "job", "dlg"});
    return xml::to_text(copy);
}

}  // namespace htcgrid::gram
