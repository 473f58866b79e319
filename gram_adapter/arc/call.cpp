#include "gram_adapter/arc/call.hpp"

#include "gram_adapter/arc/messages.hpp"
#include "gram_adapter/store/delegations.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::arc {

std::string Call::parameter(std::string_view name) const {
    return query_parameter(request.query, name).value_or("");
}

const auth::Caller& Call::caller(auth::Scope scope) const {
    const auth::Caller& found = request.caller();
    found.require(scope);
    return found;
}

store::GridSession Call::session(const std::string& id, auth::Scope scope) const {
    const auto found = store::find_sessions(connection(), caller(scope), {id});
    if (found.empty()) fail(ErrorKind::not_found, "there is no job {}", quote(id));
    return found.begin()->second;
}

JobStatus Call::status_of(const store::GridSession& session) const {
    return store::job_status(connection(), session.owner, session.job);
}

JobInfo Call::report_on(const store::GridSession& session) const {
    JobInfo report;
    report.session = session;
    connection().read_consistently([&] {
        report.job = store::job_statuses(connection(), session.owner, std::array{session.job}).front();
        report.task = store::read_tasks(connection(), session.job, {.limit = 1}).tasks.at(0);
        report.description = store::read_description(connection(), session.id);
    });
    report.activity = parse_activity(report.description);
    if (const auto keep = context.settings->keep_jobs)
        report.kept_until = report.job.ended.value_or(time_now()) + *keep;
    if (const std::string& name = report.activity.delegation; !name.empty()) {
        // A proxy is deleted once it has expired.
        static_cast<void>(error_from([&] {
            const auth::Caller& owner = request.caller();
            report.proxy_expiry =
                store::find_credential(connection(), owner, store::key_of_delegation(owner, name)).ends_at;
        }));
    }
    return report;
}

HttpReply Call::reply(unsigned status, xml::Node document) const {
    if (prefers_xml(request.header("accept"))) return {status, xml::to_text(document), "application/xml"};
    return {status, to_json_text(document), "application/json"};
}

HttpReply Call::not_implemented() const {
    const std::string action = parameter("action");
    return {status_not_implemented,
            fmt::format("{} {} is not supported{}\n", printable(request.method), quote(request.path),
                        action.empty() ? "" : " with the action " + quote(action))};
}

Activity parse_activity(const std::string& description) {
    pugi::xml_document document;
    xml::add_xml(document, description);
    return read_activity(document.document_element());
}

}  // namespace htcgrid::arc
