// The namespace prefixes in all the XML that htcgrid writes. XML that it reads may use any prefixes.
#pragma once

#include <array>
#include <string_view>

namespace htcgrid::xml {

inline constexpr const char* content_type = "text/xml; charset=utf-8";

struct Namespace {
    const char* prefix;
    const char* uri;
};

/// gSOAP needs the first four in this order.
inline constexpr auto namespaces = std::to_array<Namespace>({
    {"SOAP-ENV", "http://schemas.xmlsoap.org/soap/envelope/"},
    {"SOAP-ENC", "http://schemas.xmlsoap.org/soap/encoding/"},
    {"xsi", "http://www.w3.org/2001/XMLSchema-instance"},
    {"xsd", "http://www.w3.org/2001/XMLSchema"},
    {"wsa", "http://schemas.xmlsoap.org/ws/2004/03/addressing"},
    {"job", "http://www.globus.org/namespaces/2004/10/gram/job"},
    {"desc", "http://www.globus.org/namespaces/2004/10/gram/job/description"},
    {"types", "http://www.globus.org/namespaces/2004/10/gram/job/types"},
    {"faults", "http://www.globus.org/namespaces/2004/10/gram/job/faults"},
    {"exec", "http://www.globus.org/namespaces/2004/10/gram/job/exec"},
    {"multi", "http://www.globus.org/namespaces/2004/10/gram/job/multi"},
    {"rft", "http://www.globus.org/namespaces/2004/10/rft"},
    {"rdv", "http://www.globus.org/namespaces/2004/09/rendezvous"},
    {"core", "http://www.globus.org/namespaces/2004/06/core"},
    {"dlg", "http://www.globus.org/08/2004/delegationService"},
    {"wsrp", "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-ResourceProperties-1.2-draft-01.xsd"},
    {"wsrl", "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-ResourceLifetime-1.2-draft-01.xsd"},
    {"wsbf", "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-BaseFaults-1.2-draft-01.xsd"},
    {"wssg", "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-ServiceGroup-1.2-draft-01.xsd"},
    {"wsnt", "http://docs.oasis-open.org/wsn/2004/06/wsn-WS-BaseNotification-1.2-draft-01.xsd"},
    {"wst", "http://schemas.xmlsoap.org/ws/2004/04/trust"},
    {"wsse", "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"},
    {"ce", "http://mds.globus.org/glue/ce/1.1"},
    {"metric", "http://mds.globus.org/metadata/2005/02"},
    {"agg", "http://mds.globus.org/aggregator/types"},
    {"htcgrid", "urn:htcgrid:ws-gram"},
});

/// Returns an empty prefix for a namespace that is not in the table.
[[nodiscard]] constexpr std::string_view prefix_for(std::string_view uri) {
    for (const Namespace& known : namespaces) {
        if (uri == known.uri) return known.prefix;
    }
    return {};
}

[[nodiscard]] constexpr const char* uri_for(std::string_view prefix) {
    for (const Namespace& known : namespaces) {
        if (prefix == known.prefix) return known.uri;
    }
    return "";
}

}  // namespace htcgrid::xml
