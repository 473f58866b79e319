// In GT 4.0 a client delegates by signing a proxy for the one key that the service publishes. Whoever had
// that key could use everybody's proxies, so no task gets it: the service at once signs a further proxy,
// for a new key, and keeps only that.
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::ws {
namespace {

void check_delegated(const Call& call, const auth::Chain& chain) {
    const std::string subject = auth::verify_chain(chain, call.context.ca_directory).subject;
    // The chain is no secret, so it must come from the user who signed it.
    if (subject != call.request.caller().subject)
        fail(ErrorKind::forbidden, "it is a proxy of {}, who alone may delegate it", quote(subject));
    if (!auth::proxy_rights(chain.front()) || !auth::is_for_key(chain.front(), call.context.delegation.key))
        fail(ErrorKind::forbidden,
             "it is not a proxy for the key in the delegation factory's CertificateChain");
}

store::SealedProxy accept(const Call& call, const std::string& token) {
    static_cast<void>(call.context.account(call.request.caller().account()));
    const auth::Chain chain = auth::from_pki_path(decode_token(token));
    try {
        check_delegated(call, chain);
        const auth::Credential proxy =
            auth::issue_proxy({chain, call.context.delegation.key}, auth::make_rsa_key());
        // verify_chain throws if the chain allows no further proxy.
        return {auth::verify_chain(proxy.chain, call.context.ca_directory).subject,
                seal(call.context.sealing_secret, auth::to_pem(proxy)), auth::expiry_of(chain)};
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::forbidden) throw;
        log::warn("refused a delegation from {}: {}", to_string(call.request.peer), error.what());
        fail(ErrorKind::forbidden, "the delegation is refused: {}", error.what());
    }
}

store::StoredCredential credential_of(const Call& call) {
    call.expect({Service::delegation});
    return store::find_credential(call.connection(), call.request.caller(), call.key());
}

}  // namespace

Endpoint take_delegation(const Call& call, const std::string& token) {
    call.expect({Service::delegation_factory});
    const store::SealedProxy proxy = accept(call, token);
    const std::string key = store::add_credential(call.connection(), call.request.caller().account(), proxy);
    store::announce_termination(call.database, proxy.expiry);
    return {call.request.base_url, Service::delegation, key};
}

void refresh_delegation(const Call& call, const std::string& token) {
    const store::StoredCredential credential = credential_of(call);
    store::refresh_credential(call.connection(), credential.id, accept(call, token));
}

Resource open_delegation_factory(const Call& call) {
    const auto add_chain = [&call](xml::Node parent) {
        xml::Node token =
            xml::add_element(xml::add_element(parent, "dlg:CertificateChain"), "wsse:BinarySecurityToken",
                             to_base64(auth::to_pki_path(call.context.delegation.chain)));
        token.append_attribute("EncodingType") = token_encoding;
        token.append_attribute("ValueType") = token_type;
    };
    return {.document_name = "RPSet", .properties = {{"dlg:CertificateChain", add_chain}}};
}

Resource open_delegation(const Call& call) {
    const store::StoredCredential credential = credential_of(call);
    const auto end_at = [&call, id = credential.id](std::optional<Timestamp> time) {
        if (!time)
            throw TypedFault{"wsrl:TerminationTimeChangeRejectedFault",
                             "a credential must have a termination time"};
        store::end_credential_at(call.connection(), id, *time);
        store::announce_termination(call.database, time);
    };
    Resource resource{.document_name = "DelegationPortTypeGTWSDLResourceProperties",
                      .destroy = [end_at] { end_at(Timestamp{}); },
                      .end_at = end_at};
    resource.add_times(credential.ends_at);
    return resource;
}

}  // namespace htcgrid::ws
