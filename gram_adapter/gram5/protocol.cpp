#include "gram_adapter/gram5/protocol.hpp"

#include "gram_adapter/gram5/call.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::gram5 {
namespace {

bool is_ping(const Request& request) {
    return request.message.target.starts_with("ping/");
}

/// Any target that is not a service's name may be a job's contact, even one from another server.
bool is_for_job(const Request& request) {
    return !is_ping(request) && request.message.target.find('/', 1) != std::string::npos;
}

/// Throws unless the target names a known service. Returns the account that follows an @, if any.
std::string check_service(std::string_view target) {
    const std::string_view service = target.substr(target.find('/') + 1);
    const std::size_t at = service.find('@');
    const std::string name = lower_case(service.substr(0, at));
    const auto matches = [&](const char* kind) { return name == "jobmanager-" + lower_case(kind); };
    if (name != "jobmanager" && std::ranges::none_of(gram::scheduler_kinds, matches))
        throw GramError{Code::unknown_service, "there is no service " + quote(name) + ": use jobmanager"};
    return at == std::string_view::npos ? "" : std::string{service.substr(at + 1)};
}

Code code_of(const Error& error) {
    if (const auto* const known = dynamic_cast<const GramError*>(&error)) return known->code();
    switch (error.kind()) {
        case ErrorKind::forbidden: return Code::not_authorised;
        case ErrorKind::not_found: return Code::unknown_job;
        case ErrorKind::conflict: return Code::wrong_state;
        case ErrorKind::invalid:
        case ErrorKind::too_large: return Code::no_resources;
        default: return Code::server_failed;
    }
}

}  // namespace

Reply answer(const Context& context, store::Database& database, const AuthenticatedClient& client,
             const Request& request) {
    const std::string account = is_for_job(request) ? "" : check_service(request.message.target);
    if (is_ping(request)) {
        static_cast<void>(context.common.account(client.caller.account()));
        return {frame_reply("")};
    }
    const Call call{context, database, client, request, parse_body(request.message.body)};
    if (call.body.field("command") == "version") {
        BodyWriter body;
        return {frame_reply(add_versions(body.number("status", 0)).finish())};
    }
    if (call.body.field("protocol-version") != "2")
        throw GramError{Code::version_mismatch, "this gateway speaks version 2 of the GRAM protocol"};
    return is_for_job(request) ? query(call) : submit(call, account);
}

Reply refusal(const Request& request, const Error& error) {
    const Code code = code_of(error);
    if (is_for_job(request)) return query_refusal(code, error.what());
    if (!is_ping(request)) return refusal(code, error.what());
    // The client reads no body in the reply to a ping.
    if (code == Code::unknown_service) return {frame_refusal(404)};
    return {frame_refusal(code == Code::not_authorised ? 403 : 500)};
}

}  // namespace htcgrid::gram5
