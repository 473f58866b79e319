// The requests below /delegations.
#include "gram_adapter/arc/call.hpp"
#include "gram_adapter/protocol/delegation.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid::arc {
namespace {

HttpReply list_delegations(const Call& call) {
    pugi::xml_document document;
    const xml::Node list = document.append_child("delegations");
    for (const std::string& name : store::list_delegations(call.connection(), call.caller(auth::Scope::read)))
        xml::add_element(xml::add_element(list, "delegation"), "id", name);
    return call.reply(status_ok, list);
}

/// The token is only handed on to the job, and may be for another service, so it is not verified.
void store_token(const Call& call, const auth::Caller& caller, const std::string& name) {
    constexpr std::chrono::days lifetime{7};
    const std::string header = call.request.header("x-token-delegation");
    const std::string_view token = split(trim(header), ' ').back();
    if (token.empty() || token.starts_with('-'))
        refuse("a token is delegated in the header X-Token-Delegation");
    store::put_delegation(call.database, caller, name, token, time_now() + lifetime);
}

HttpReply begin_or_renew(const Call& call, const auth::Caller& caller, const std::string& name) {
    HttpReply reply{.status = status_created, .content_type = "application/x-pem-file"};
    if (call.parameter("type") == "jwt" || !call.request.header("x-token-delegation").empty()) {
        store_token(call, caller, name);
    } else {
        reply.body = gram::request_proxy(call.connection(), caller, name);
    }
    // HTCondor finds this header only in lower case.
    reply.headers.emplace_back("location", fmt::format("{}/delegations/{}", call.base_path, name));
    return reply;
}

}  // namespace

HttpReply answer_for_delegation(const Call& call, const std::string& name) {
    if (name.empty() && call.is_reading()) return list_delegations(call);
    const auth::Caller& caller = call.caller(auth::Scope::create);
    static_cast<void>(call.context.account(caller.account()));
    const std::string action = call.request.method == "POST" ? call.parameter("action") : "";
    if (name.empty())
        return action == "new" ? begin_or_renew(call, caller, random_token()) : call.not_implemented();
    if (action == "renew") return begin_or_renew(call, caller, name);
    if (action == "delete") {
        const std::string key = store::key_of_delegation(caller, name);
        store::end_credential_at(call.connection(), store::find_credential(call.connection(), caller, key).id,
                                 Timestamp{});
        store::announce_termination(call.database, Timestamp{});
        return {.status = status_accepted};
    }
    if (call.request.method != "PUT") return call.not_implemented();
    gram::accept_proxy(call.database, caller, name, call.request.body, call.context.ca_directory);
    return {};
}

}  // namespace htcgrid::arc
