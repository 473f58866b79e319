#include "gram_adapter/arc/messages.hpp"

#include <nlohmann/json.hpp>

#include "gram_adapter/arc/xrsl.hpp"
#include "gram_adapter/xml/document.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::arc {
namespace {

using Json = nlohmann::ordered_json;

bool is_xml(std::string_view body) {
    const std::size_t first = body.find_first_of("<&+({");
    return first != std::string_view::npos && body[first] == '<';
}

std::vector<Description> split_adl(std::string_view body) {
    const xml::Document document{body, "the job's description"};
    if (xml::local_name(document.root()) != "ActivityDescriptions") return {xml::to_text(document.root())};
    std::vector<Description> descriptions;
    for (const xml::Node job : xml::elements_in(document.root()))
        descriptions.emplace_back(xml::to_text(job));
    return descriptions;
}

std::vector<Description> split_xrsl(std::string_view body) {
    const gram::rsl::Spec request = gram::rsl::parse(gram::rsl::with_plain_line_ends(to_utf8(body)));
    std::vector<Description> descriptions;
    std::int64_t bytes = 0;
    for (const gram::rsl::Spec& job :
         request.symbol == "+" ? std::span{request.children} : std::span{&request, 1}) {
        try {
            bytes += std::ssize(std::get<std::string>(descriptions.emplace_back(xrsl_to_adl(job))));
        } catch (const Error& error) {
            descriptions.emplace_back(error);
        }
        if (bytes > limits::multijob_bytes)
            fail(ErrorKind::too_large, "the jobs' variables expand too much", Remedy{"submit fewer at once"});
    }
    return descriptions;
}

Json as_json(xml::Node element) {
    constexpr std::string_view always_lists =
        "job delegation delegation_id version file dir State ComputingShare ComputingEndpoint";
    std::map<std::string_view, std::vector<xml::Node>> groups;
    for (const xml::Node child : xml::elements_in(element)) groups[xml::local_name(child)].push_back(child);
    if (groups.empty()) return xml::text_of(element);
    Json object = Json::object();
    for (const auto& [name, children] : groups) {
        Json list = Json::array();
        for (const xml::Node child : children) list.push_back(as_json(child));
        object[std::string{name}] = children.size() == 1 && !is_listed(name, always_lists)
                                        ? std::move(list.front())
                                        : std::move(list);
    }
    return object;
}

}  // namespace

std::vector<Description> split_submission(std::string_view body) {
    if (trim(body).empty()) refuse("the request has no job description");
    std::vector<Description> descriptions = is_xml(body) ? split_adl(body) : split_xrsl(body);
    if (std::ssize(descriptions) > limits::jobs_per_submission)
        fail(ErrorKind::too_large, "the limit is {} jobs in one request",
             with_commas(limits::jobs_per_submission));
    return descriptions;
}

std::vector<std::string> read_job_ids(std::string_view body) {
    std::vector<std::string> ids;
    if (trim(body).empty()) return ids;
    if (is_xml(body)) {
        const xml::Document document{body, "the list of jobs"};
        for (const xml::Node job : xml::elements_in(document.root(), "job"))
            ids.push_back(xml::trimmed_text_of(xml::element_in(job, "id")));
    } else {
        const nlohmann::json request = nlohmann::json::parse(body, nullptr, false);
        const auto jobs = request.find("job");
        if (!request.is_object())
            refuse(R"(the list of jobs is not XML, and not JSON such as {{"job":[{{"id":"..."}}]}})");
        const auto take_id = [&](const nlohmann::json& job) {
            if (const auto id = job.find("id"); id != job.end() && id->is_string()) ids.push_back(*id);
        };
        if (jobs != request.end() && jobs->is_array()) std::for_each(jobs->begin(), jobs->end(), take_id);
        if (jobs != request.end() && jobs->is_object()) take_id(*jobs);
    }
    std::erase(ids, "");
    return ids;
}

bool prefers_xml(std::string_view accept) {
    const std::string types = lower_case(accept);
    return types.find("/xml") < types.find("/json");
}

std::string to_json_text(xml::Node element) {
    if (!element.first_child().empty()) return as_json(element).dump();
    // The entries of <jobs> are named job, and so on.
    const std::string_view plural = xml::local_name(element);
    return plural.ends_with('s') ? fmt::format(R"({{"{}":[]}})", plural.substr(0, plural.size() - 1)) : "{}";
}

}  // namespace htcgrid::arc
