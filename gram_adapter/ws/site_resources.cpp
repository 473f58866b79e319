// The resources that describe the gateway: the job factory, and the index of MDS4.

#include <fmt/format.h>

#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::ws {
namespace {

using xml::add_element;
using xml::Node;

Property metadata(const Call& call) {
    return {"metric:ServiceMetaDataInfo", [&call](Node parent) {
                const Node element = add_element(parent, "metric:ServiceMetaDataInfo");
                add_element(element, "metric:startTime", format_utc(call.context.started));
                add_element(element, "metric:version", fmt::format("htcgrid {}", version()));
                add_element(element, "metric:serviceTypeName", name_of(call.service));
            }};
}

Property computing_elements(const Call& call, const char* name) {
    return {name, [&call, name](Node parent) {
                xml::add_xml(parent, call.context.computing_elements(call.connection()));
                parent.last_child().set_name(name);
            }};
}

/// A caller who cannot run jobs here has no such directories.
Property account_path(const Call& call, std::string_view name, std::string api::AccountInfo::* path) {
    return {name, [&call, name, path](Node parent) {
                try {
                    add_element(parent, name, call.context.account(call.request.caller().account()).*path);
                } catch (const Error& error) {
                    if (error.kind() != ErrorKind::forbidden) throw;
                }
            }};
}

}  // namespace

std::string factory_kind_of(const Call& call) {
    const std::string key = call.key();
    for (const char* const kind : gram::scheduler_kinds) {
        if (key.empty() || lower_case(key) == lower_case(kind)) return kind;
    }
    fail(ErrorKind::not_found, "there is no factory {}; there are {}", quote(key),
         fmt::join(gram::scheduler_kinds, ", "));
}

Resource open_factory(const Call& call) {
    Resource resource{.document_name = "managedJobFactoryResourceProperties"};
    std::vector<Property>& properties = resource.properties;
    resource.add_text("job:localResourceManager", factory_kind_of(call));
    properties.push_back(account_path(call, "job:globusLocation", &api::AccountInfo::location));
    resource.add_text("job:hostCPUType", machine_type());
    resource.add_text("job:hostOSName", "Linux");
    properties.push_back(account_path(call, "job:scratchBaseDirectory", &api::AccountInfo::scratch));
    for (const std::string_view name :
         {"job:delegationFactoryEndpoint", "job:stagingDelegationFactoryEndpoint"}) {
        properties.push_back({name, [&call, name](Node parent) {
                                  add_endpoint(parent, name,
                                               {call.request.base_url, Service::delegation_factory});
                              }});
    }
    for (const char* const valueless :
         {"job:hostManufacturer", "job:hostOSVersion", "job:condorArchitecture", "job:condorOS"})
        properties.push_back({valueless, [](Node) {}});
    for (const char* const name : {"ce:GLUECE", "ce:GLUECESummary"})
        properties.push_back(computing_elements(call, name));
    properties.push_back(metadata(call));
    return resource;
}

Resource open_index(const Call& call) {
    const auto add_entry = [&call](Node parent) {
        const Node entry = add_element(parent, "wssg:Entry");
        add_element(entry, "wssg:ServiceGroupEntryEPR").append_attribute("xsi:nil") = "true";
        add_endpoint(entry, "wssg:MemberServiceEPR",
                     {call.request.base_url, Service::factory, gram::scheduler_kinds.front()});
        Node content = add_element(entry, "wssg:Content");
        // GT4's Java client cannot read an entry whose content has no type.
        content.append_attribute("xsi:type") = "agg:AggregatorContent";
        add_element(content, "agg:AggregatorConfig");
        computing_elements(call, "ce:GLUECE").add(add_element(content, "agg:AggregatorData"));
    };
    return {.document_name = "IndexRP", .properties = {{"wssg:Entry", add_entry}, metadata(call)}};
}

}  // namespace htcgrid::ws
