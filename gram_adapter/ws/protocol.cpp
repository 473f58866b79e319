// Passes a request to gSOAP's dispatcher, and turns any failure into a fault.
#include "gram_adapter/ws/protocol.hpp"

#include "gram_adapter/ws/call.hpp"
#include "gram_adapter/xml/namespaces.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/ws_gram.wsdl.hpp"

namespace htcgrid::ws {
namespace {

HttpReply fault_as(const char* element, const Error& error) {
    constexpr unsigned status_fault = 500;
    constexpr unsigned status_try_again = 503;
    const bool is_server_fault =
        error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal;
    pugi::xml_document detail;
    add_base_fault(detail, element, error.what());
    Soap soap;
    (is_server_fault ? soap_receiver_fault : soap_sender_fault)(
        soap.get(), soap.allocate_xml(printable(error.what())), soap.allocate_xml(xml::to_text(detail)));
    soap_send_fault(soap.get());
    return {error.kind() == ErrorKind::unavailable ? status_try_again : status_fault, soap.take_output()};
}

Service service_at(std::string_view path) {
    std::string_view name = path.substr(std::min(services_path.size(), path.size()));
    if (name.ends_with('/')) name.remove_suffix(1);
    if (const auto service = find_name<Service>(name)) return *service;
    refuse("there is no service at {}: jobs go to {}{}", quote(path), services_path,
           name_of(Service::factory));
}

HttpReply dispatch(const ProtocolContext& context, store::Database& database, const HttpRequest& request) {
    const Service service = service_at(request.path);
    if (service != Service::index && service != Service::delegation_factory) request.caller();
    const xml::Document document{request.body, "the request"};
    const std::vector<xml::Node> body = xml::elements_in(xml::element_in(document.root(), "Body"));
    if (body.size() != 1 || xml::namespace_of(document.root()) != xml::uri_for("SOAP-ENV"))
        refuse("the request is not a SOAP 1.1 envelope with one element in its body");
    Soap soap;
    // gSOAP reads pugixml's output, so that both parsers see the same document.
    soap.set_input(xml::to_text(document.root()));
    DispatchState state{{context, database, request, service, soap, document, body.front()}};
    soap.get()->user = &state;
    soap_begin(soap.get());
    const bool has_failed =
        soap_begin_recv(soap.get()) != SOAP_OK || soap_envelope_begin_in(soap.get()) != SOAP_OK ||
        soap_recv_header(soap.get()) != SOAP_OK || soap_body_begin_in(soap.get()) != SOAP_OK ||
        soap_serve_request(soap.get()) != SOAP_OK;
    if (state.failure) std::rethrow_exception(state.failure);
    if (soap.get()->error == SOAP_NO_METHOD)
        refuse("WS-GRAM 4.0 as served here has no operation {} in that namespace",
               quote(xml::local_name(body.front())));
    if (has_failed) refuse("{}", soap.error_message());
    return {.body = soap.take_output()};
}

HttpReply answer(const ProtocolContext& context, store::Database& database, const HttpRequest& request) {
    if (request.method == "GET")
        return {.body = replace_all(ws_gram_wsdl, "https://localhost:8443", request.base_url)};
    try {
        return dispatch(context, database, request);
    } catch (const TypedFault& fault) {
        return fault_as(fault.element(), fault);
    }
}

HttpReply fault_reply(const Error& error) {
    return fault_as("wsbf:BaseFault", error);
}

}  // namespace

const gram::Protocol protocol{.id = store::GridProtocol::ws_gram,
                              .https = gram::HttpHandler{.id = store::GridProtocol::ws_gram,
                                                         .path_prefix = "/wsrf/",
                                                         .body_limit = limits::xml_bytes,
                                                         .content_type = xml::content_type,
                                                         .answer = answer,
                                                         .refusal = fault_reply},
                              .compose = compose_notification};

}  // namespace htcgrid::ws
