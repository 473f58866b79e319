// Finds the route of a request, and turns any failure into a reply.
#include "gram_adapter/arc/protocol.hpp"

#include "gram_adapter/arc/call.hpp"
#include "libhtcgrid/base/http_status.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid::arc {
namespace {

constexpr std::array versions{"1.0", "1.1"};

/// The parts of /arex/rest/VERSION/COLLECTION/ID/SECTION/REST, decoded. Those that the path lacks are empty.
struct Route {
    std::string version;
    std::string collection;
    std::string id;
    std::string section;
    std::string rest;
};

Route route_of(std::string_view path) {
    std::string_view rest = path;
    const auto next = [&] {
        rest.remove_prefix(std::min(rest.find_first_not_of('/'), rest.size()));
        const std::string_view segment = rest.substr(0, rest.find('/'));
        rest.remove_prefix(segment.size());
        return percent_decode(segment);
    };
    if (next() != "arex" || next() != "rest") fail(ErrorKind::not_found, "ARC's interface is at /arex/rest");
    Route route;
    for (std::string* const part : {&route.version, &route.collection, &route.id, &route.section})
        *part = next();
    route.rest = percent_decode(rest.substr(std::min<std::size_t>(1, rest.size())));
    if (!route.version.empty() && std::ranges::count(versions, route.version) == 0)
        fail(ErrorKind::not_found, "there is no version {} of ARC's interface here", quote(route.version));
    return route;
}

HttpReply list_versions(const Call& call) {
    pugi::xml_document document;
    const xml::Node list = document.append_child("versions");
    for (const char* const version : versions) xml::add_element(list, "version", version);
    return call.reply(status_ok, list);
}

HttpReply describe_service(const Call& call) {
    if (const std::string schema = call.parameter("schema");
        !call.is_reading() || (!schema.empty() && schema != "glue2"))
        return call.not_implemented();
    pugi::xml_document document;
    xml::add_xml(document, call.context.glue2_document(call.connection(), call.request.base_url));
    return call.reply(status_ok, document.document_element());
}

HttpReply send_diagnostic(const Call& call, const Route& route) {
    if (!call.is_reading()) return call.not_implemented();
    std::optional<std::string> text =
        diagnostic_file(route.rest, call.report_on(call.session(route.id, auth::Scope::read)));
    if (!text) fail(ErrorKind::not_found, "the job has no diagnostic file {}", quote(route.rest));
    return {.body = std::move(*text)};
}

HttpReply answer_for_jobs(const Call& call, const Route& route) {
    if (route.section == "session") return answer_for_session(call, route.id, route.rest);
    if (route.section == "diagnose") return send_diagnostic(call, route);
    if (!route.id.empty()) fail(ErrorKind::not_found, "a job has only session/ and diagnose/ below it");
    if (call.is_reading()) return list_jobs(call);
    if (call.request.method != "POST") return call.not_implemented();
    return call.parameter("action") == "new" ? submit_jobs(call) : act_on_jobs(call);
}

HttpReply answer(const gram::ProtocolContext& context, store::Database& database,
                 const gram::HttpRequest& request) {
    const Route route = route_of(request.path);
    const Call call{context, database, request, "/arex/rest/" + route.version};
    if (route.version.empty()) return call.is_reading() ? list_versions(call) : call.not_implemented();
    if (route.collection == "jobs") return answer_for_jobs(call, route);
    if (route.collection == "delegations" && route.section.empty())
        return answer_for_delegation(call, route.id);
    if (route.collection == "info" && route.id.empty()) return describe_service(call);
    fail(ErrorKind::not_found, "ARC's interface has info, jobs and delegations, and no {}",
         quote(request.path));
}

gram::Upload begin_upload(const gram::ProtocolContext& context, store::Database& database,
                          const gram::HttpRequest& request) {
    const Route route = route_of(request.path);
    if (request.method != "PUT" || route.collection != "jobs" || route.section != "session") return {};
    return begin_session_upload({context, database, request, "/arex/rest/" + route.version}, route.id,
                                route.rest);
}

HttpReply refusal(const Error& error) {
    return {http_status_of(error.kind()), printable(error.what()) + "\n"};
}

}  // namespace

const gram::Protocol protocol{.id = store::GridProtocol::arc,
                              .https = gram::HttpHandler{.id = store::GridProtocol::arc,
                                                         .path_prefix = "/arex",
                                                         .body_limit = limits::xml_bytes,
                                                         .content_type = "text/plain; charset=utf-8",
                                                         .answer = answer,
                                                         .refusal = refusal,
                                                         .begin_upload = begin_upload,
                                                         .checks_scopes = true}};

}  // namespace htcgrid::arc
