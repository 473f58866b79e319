#include "gram_adapter/ws/client.hpp"

#include "gram_adapter/xml/document.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::ws {
namespace {

xml::Node find_below(xml::Node ancestor, std::string_view name) {
    return ancestor.find_node([&](xml::Node node) { return xml::local_name(node) == name; });
}

Endpoint endpoint_at(std::string_view address, std::string key) {
    const std::size_t start = address.find(services_path);
    const auto service = start == std::string_view::npos
                             ? std::nullopt
                             : find_name<Service>(address.substr(start + services_path.size()));
    if (!service) refuse("{} is not the address of a WS-GRAM service", quote(address));
    return {std::string{address.substr(0, start)}, *service, std::move(key)};
}

Endpoint endpoint_in(const wsa__EndpointReferenceType& reference) {
    Endpoint endpoint = endpoint_at(reference.Address, "");
    const std::string* const key = reference.ReferenceProperties == nullptr
                                       ? nullptr
                                       : key_in(*reference.ReferenceProperties, endpoint.service);
    if (key != nullptr) endpoint.key = printable(*key);
    return endpoint;
}

}  // namespace

std::string to_xml(const Endpoint& endpoint) {
    pugi::xml_document document;
    add_endpoint(document, "job:managedJobEndpoint", endpoint);
    xml::declare(document.first_child(), {"job", "wsa"});
    return xml::to_text(document);
}

Endpoint read_endpoint(std::string_view text, std::string source) {
    const xml::Document document{text, std::move(source)};
    const xml::Node address = xml::element_in(document.root(), "Address");
    if (address.empty())
        document.refuse_at(document.root(), "this is no endpoint reference, such as -o writes");
    return endpoint_at(xml::trimmed_text_of(address),
                       xml::trimmed_text_of(find_below(document.root(), "ResourceID")));
}

std::string Client::call(Soap& soap, const Endpoint& to, std::string_view element, auto send, auto& request,
                         auto receive, auto& response) {
    const std::string action = action_of(element);
    soap.set_header(to, action);
    if (send(soap.get(), "", nullptr, &request) != SOAP_OK)
        fail(ErrorKind::internal, "{}", soap.error_message());
    api::Reply reply = transport_.exchange(
        "POST", fmt::format("{}{}", services_path, name_of(to.service)), soap.take_output(),
        {fmt::format("Content-Type: {}", xml::content_type), fmt::format("SOAPAction: \"{}\"", action)});
    if (!reply.body.starts_with('<'))
        fail(ErrorKind::unavailable, "what answers at {} is no WS-GRAM service", base_url_);
    soap.set_input(reply.body);
    if (receive(soap.get(), response) == SOAP_OK) return std::move(reply.body);
    if (reply.body.find("ResourceUnknownFault") != std::string::npos)
        throw Error{ErrorKind::not_found, soap.error_message()};
    throw Error{soap.get()->error == SOAP_CLI_FAULT ? ErrorKind::invalid : ErrorKind::unavailable,
                soap.error_message()};
}

std::string Client::properties(const Endpoint& resource, const std::vector<std::string>& names) {
    Soap soap;
    _wsrp__GetMultipleResourceProperties request;
    for (const std::string& name : names) request.ResourceProperty.push_back(soap.allocate_xml(name));
    _wsrp__GetMultipleResourcePropertiesResponse reply;
    return call(soap, resource, "wsrp:GetMultipleResourceProperties",
                soap_send___job__GetMultipleResourceProperties, request,
                soap_recv___job__GetMultipleResourceProperties, reply);
}

Endpoint Client::create(const Endpoint& factory, const std::string& job_xml, const std::string& job_id,
                        std::optional<Timestamp> ends_at) {
    Soap soap;
    _job__createManagedJob request;
    request.InitialTerminationTime = soap.allocate(ends_at);
    request.JobID = soap.allocate(job_id);
    request.__any = soap.allocate_xml(job_xml);
    _job__createManagedJobResponse reply;
    call(soap, factory, "job:createManagedJob", soap_send___job__createManagedJob, request,
         soap_recv___job__createManagedJob, reply);
    return endpoint_in(reply.managedJobEndpoint);
}

JobProperties Client::report(const Endpoint& job) {
    const xml::Document reply{properties(job, {"htcgrid:passedState", "types:state", "types:holding",
                                               "types:exitCode", "faults:fault", "htcgrid:jobNumber"}),
                              "the reply"};
    const xml::Node values = find_below(reply.root(), "GetMultipleResourcePropertiesResponse");
    const auto text = [&](std::string_view name) {
        return printable(xml::text_of(find_below(values, name)));
    };
    JobProperties report{.state = text("state"),
                         .is_holding = text("holding") == "true",
                         .exit_code = to_integer<int>(text("exitCode"))};
    if (!xml::element_in(values, "fault").empty()) report.fault = text("Description");
    for (const xml::Node state : xml::elements_in(values, "passedState"))
        report.passed.push_back(printable(xml::text_of(state)));
    for (const xml::Node id : xml::elements_in(values, "jobNumber"))
        report.jobs.push_back(parse_target(xml::text_of(id)).job);
    return report;
}

std::optional<std::string> Client::find_in_description(const Endpoint& job, std::string_view name) {
    pugi::xml_document reply;
    xml::add_xml(reply, properties(job, {"desc:serviceLevelAgreement"}));
    const xml::Node found = find_below(reply, name);
    return found.empty() ? std::nullopt : std::optional{xml::text_of(found)};
}

void Client::release(const Endpoint& job) {
    Soap soap;
    _job__release request;
    _job__releaseResponse reply;
    call(soap, job, "job:release", soap_send___job__release, request, soap_recv___job__release, reply);
}

void Client::destroy(const Endpoint& resource) {
    Soap soap;
    _wsrl__Destroy request;
    _wsrl__DestroyResponse reply;
    call(soap, resource, "wsrl:Destroy", soap_send___job__Destroy, request, soap_recv___job__Destroy, reply);
}

Endpoint Client::delegate(const auth::Credential& own) {
    const Endpoint factory{base_url_, Service::delegation_factory};
    const xml::Document published{properties(factory, {"dlg:CertificateChain"}), "the reply"};
    const auth::Chain theirs =
        auth::from_pki_path(decode_token(xml::text_of(find_below(published.root(), "BinarySecurityToken"))));
    const auth::Chain proxy = auth::issue_proxy(own, auth::public_key_of(theirs.front())).chain;
    Soap soap;
    _wst__RequestSecurityToken request;
    request.wsse__BinarySecurityToken.__item = to_base64(auth::to_pki_path(proxy));
    request.wsse__BinarySecurityToken.EncodingType = soap.allocate(token_encoding);
    request.wsse__BinarySecurityToken.ValueType = soap.allocate(token_type);
    _wst__RequestSecurityTokenResponse reply;
    call(soap, factory, "wst:RequestSecurityToken", soap_send___job__RequestSecurityToken, request,
         soap_recv___job__RequestSecurityToken, reply);
    return endpoint_in(reply.wsa__EndpointReference);
}

}  // namespace htcgrid::ws
