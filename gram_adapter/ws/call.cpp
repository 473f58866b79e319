#include "gram_adapter/ws/call.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::ws {

std::string Call::key() const {
    SOAP_ENV__Header* const header = soap.get()->header;
    const std::string* const named = header == nullptr ? nullptr : key_in(*header, service);
    return named == nullptr ? "" : std::string{trim(*named)};
}

void Call::expect(std::initializer_list<Service> services) const {
    if (std::ranges::count(services, service) == 0)
        refuse("{} has no operation {}", name_of(service), xml::local_name(operation),
               Remedy{"call {}", name_of(*services.begin())});
}

void Resource::add_text(std::string_view name, std::string text) {
    properties.push_back(
        {name, [name, text = std::move(text)](xml::Node parent) { xml::add_element(parent, name, text); }});
}

void Resource::add_times(std::optional<Timestamp> ends_at) {
    add_text("wsrl:CurrentTime", format_utc(time_now()));
    properties.push_back({"wsrl:TerminationTime", [ends_at](xml::Node parent) {
                              xml::Node time = xml::add_element(parent, "wsrl:TerminationTime",
                                                                ends_at ? format_utc(*ends_at) : "");
                              if (!ends_at) time.append_attribute("xsi:nil") = "true";
                          }});
}

}  // namespace htcgrid::ws
