// Runs gSOAP on strings, for both the gateway and the client. gSOAP does not handle HTTP or TLS.
#pragma once

#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "gram_adapter/language/progress.hpp"
#include "gram_adapter/xml/namespaces.hpp"
#include "gram_adapter/xml/nodes.hpp"
#include "schemas/soap/soapH.h"

namespace htcgrid::ws {

inline constexpr std::string_view services_path = "/wsrf/services/";

enum class Service {
    factory,
    executable_job,
    multi_job,
    subscriptions,
    delegation_factory,
    delegation,
    index
};

/// A service, and the key of one of its resources.
struct Endpoint {
    std::string base_url;  ///< https://HOST:PORT
    Service service = Service::factory;
    std::string key;

    [[nodiscard]] std::string address() const;
};

void add_endpoint(xml::Node parent, std::string_view name, const Endpoint& endpoint);
/// A wsse:BinarySecurityToken holds the certificates of a PKI path, in base64.
inline constexpr const char* token_encoding =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-soap-message-security-1.0#Base64Binary";
inline constexpr const char* token_type =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-x509-token-profile-1.0#X509PKIPathv1";
/// Decodes a token's base64 text, which may have line breaks.
[[nodiscard]] std::string decode_token(std::string_view text);

/// Returns the wsa:Action of a request that has this element, such as "wsrl:Destroy", in its body.
[[nodiscard]] std::string action_of(std::string_view element);

/// The gSOAP context for one exchange. Everything that gSOAP allocates is freed with it.
class Soap {
public:
    Soap();
    Soap(const Soap&) = delete;
    Soap& operator=(const Soap&) = delete;
    ~Soap();

    [[nodiscard]] soap* get() const { return context_; }

    /// Sets the message that gSOAP reads next.
    void set_input(std::string message) { input_.str(std::move(message)); }
    /// Returns what gSOAP has written, and clears it.
    [[nodiscard]] std::string take_output();

    [[nodiscard]] std::string* allocate(std::string_view text) const;
    [[nodiscard]] char* allocate_xml(const std::string& text) const {
        return soap_strdup(context_, text.c_str());
    }
    [[nodiscard]] std::time_t* allocate(std::optional<Timestamp> time) const;
    [[nodiscard]] wsa__EndpointReferenceType* allocate(const Endpoint& endpoint) const;

    /// Replaces the header with one that has this destination and action.
    SOAP_ENV__Header& set_header(std::string_view to, std::string_view action) const;  // NOLINT(*-nodiscard)
    /// Sets the header for a call to a resource.
    void set_header(const Endpoint& endpoint, std::string_view action) const;

    /// Describes the error, after gSOAP has failed or read a fault.
    [[nodiscard]] std::string error_message() const;

private:
    soap* context_;
    std::istringstream input_;
    std::ostringstream output_;
};

[[nodiscard]] std::optional<Timestamp> time_of(const std::time_t* time);

/// Returns the member of a header, or of an endpoint's properties, that holds this service's key.
[[nodiscard]] std::string*& key_in(auto& holder, Service service) {
    if (service == Service::subscriptions) return holder.core__SubscriptionKey;
    return service == Service::delegation ? holder.dlg__DelegationKey : holder.job__ResourceID;
}

}  // namespace htcgrid::ws

template <>
struct htcgrid::Names<htcgrid::ws::Service> {
    static constexpr std::array words{"ManagedJobFactoryService", "ManagedExecutableJobService",
                                      "ManagedMultiJobService",   "SubscriptionManagerService",
                                      "DelegationFactoryService", "DelegationService",
                                      "DefaultIndexService"};
};

template <>
struct htcgrid::Names<htcgrid::Phase> {
    static constexpr std::array words{"StageIn", "Pending", "Active", "StageOut",
                                      "CleanUp", "Done",    "Failed"};
};
