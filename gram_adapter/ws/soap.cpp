#include "gram_adapter/ws/soap.hpp"

#include <algorithm>
#include <cctype>

#include "gram_adapter/xml/namespaces.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

// gSOAP's library needs a table of this name in order to link. The real table is given to each context.
Namespace namespaces[] = {{}};  // NOLINT(*-avoid-c-arrays, misc-use-internal-linkage)

namespace htcgrid::ws {
namespace {

const Namespace* namespace_table() {
    static const auto table = [] {
        std::array<Namespace, xml::namespaces.size() + 1> rows{};
        for (std::size_t i = 0; i < xml::namespaces.size(); ++i)
            rows.at(i) = {xml::namespaces.at(i).prefix, xml::namespaces.at(i).uri};
        return rows;
    }();
    return table.data();
}

}  // namespace

std::string Endpoint::address() const {
    return fmt::format("{}{}{}", base_url, services_path, name_of(service));
}

void add_endpoint(xml::Node parent, std::string_view name, const Endpoint& endpoint) {
    const xml::Node element = xml::add_element(parent, name);
    xml::add_element(element, "wsa:Address", endpoint.address());
    if (endpoint.key.empty()) return;
    const char* const key_name =
        endpoint.service == Service::delegation ? "dlg:DelegationKey" : "job:ResourceID";
    xml::add_element(xml::add_element(element, "wsa:ReferenceProperties"), key_name, endpoint.key);
}

std::string decode_token(std::string_view text) {
    std::string compact{text};
    std::erase_if(compact, [](unsigned char character) { return std::isspace(character) != 0; });
    auto bytes = from_base64(compact);
    if (!bytes) refuse("the security token is not base64");
    return std::move(*bytes);
}

std::string action_of(std::string_view element) {
    const std::string_view name = xml::local_name(element);
    const std::string_view uri = xml::uri_for(element.substr(0, element.find(':')));
    if (name == "createManagedJob") return fmt::format("{}/ManagedJobFactoryPortType/{}Request", uri, name);
    if (name == "RequestSecurityToken")
        return fmt::format("{}/DelegationFactoryPortType/{}Request", xml::uri_for("dlg"), name);
    if (name == "refreshRequest") return fmt::format("{}/DelegationPortType/{}", uri, name);
    return fmt::format("{}/{}", uri.substr(0, uri.find("-1.2-draft")), name);
}

Soap::Soap() : context_{soap_new1(SOAP_C_UTFSTRING | SOAP_XML_TREE | SOAP_ENC_PLAIN | SOAP_XML_NOTYPE)} {
    if (context_ == nullptr) fail(ErrorKind::internal, "gSOAP could not be started");
    soap_set_namespaces(context_, namespace_table());
    soap_set_version(context_, 1);
    context_->is = &input_;
    context_->os = &output_;
}

Soap::~Soap() {
    soap_destroy(context_);
    soap_end(context_);
    soap_free(context_);
}

std::string Soap::take_output() {
    std::string message = std::move(output_).str();
    output_ = {};
    return message;
}

std::string* Soap::allocate(std::string_view text) const {
    return &soap_new_std__string(context_)->assign(text);
}

std::time_t* Soap::allocate(std::optional<Timestamp> time) const {
    if (!time) return nullptr;
    std::time_t* const copy = soap_new_dateTime(context_);
    *copy = std::chrono::floor<std::chrono::seconds>(*time).time_since_epoch().count();
    return copy;
}

wsa__EndpointReferenceType* Soap::allocate(const Endpoint& endpoint) const {
    wsa__EndpointReferenceType* const copy =
        soap_new_req_wsa__EndpointReferenceType(context_, endpoint.address());
    copy->ReferenceProperties = soap_new_req_wsa__ReferencePropertiesType(context_);
    key_in(*copy->ReferenceProperties, endpoint.service) = allocate(endpoint.key);
    return copy;
}

SOAP_ENV__Header& Soap::set_header(std::string_view to, std::string_view action) const {
    SOAP_ENV__Header& header = *(context_->header = soap_new_req_SOAP_ENV__Header(context_));
    header.wsa__MessageID = allocate("uuid:" + random_uuid());
    header.wsa__To = allocate(to);
    header.wsa__Action = allocate(action);
    return header;
}

void Soap::set_header(const Endpoint& endpoint, std::string_view action) const {
    SOAP_ENV__Header& header = set_header(endpoint.address(), action);
    if (!endpoint.key.empty()) key_in(header, endpoint.service) = allocate(endpoint.key);
}

std::string Soap::error_message() const {
    soap_set_fault(context_);
    const char* const text = soap_fault_string(context_);
    return printable(text == nullptr ? "the message is not SOAP 1.1" : text);
}

std::optional<Timestamp> time_of(const std::time_t* time) {
    if (time == nullptr) return std::nullopt;
    constexpr std::time_t year_10000 = 253'402'300'800;
    return Timestamp{std::chrono::seconds{std::clamp<std::time_t>(*time, 0, year_10000 - 1)}};
}

}  // namespace htcgrid::ws
