#include "infoprovider/ldif.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::info {
namespace {

/// A BDII starts a new entry at every "dn:", even within a value.
bool is_safe(std::string_view value) {
    const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
    return std::ranges::all_of(value, is_plain) && trim(value) == value && !value.starts_with(':') &&
           !value.starts_with('<') && lower_case(value).find("dn:") == std::string::npos;
}

std::string escaped_in_name(std::string_view id) {
    std::string text;
    for (const char letter : id) {
        const bool is_special = std::string_view{",+\"\\<>;# "}.find(letter) != std::string_view::npos;
        text += is_special ? fmt::format("\\{:02X}", letter) : std::string(1, letter);
    }
    return text;
}

}  // namespace

std::string Ldif::start(std::string_view attribute, std::string_view id, std::string_view parent,
                        std::initializer_list<std::string_view> classes) {
    std::string name = fmt::format("{}={},{}", attribute, escaped_in_name(id), parent);
    if (!text_.empty()) text_ += '\n';
    add("dn", name);
    for (const std::string_view one : classes) add("objectClass", one);
    add(attribute, id);
    return name;
}

Ldif& Ldif::add(std::string_view attribute, std::string_view value) {
    text_ += is_safe(value) ? fmt::format("{}: {}\n", attribute, value)
                            : fmt::format("{}:: {}\n", attribute, to_base64(value));
    return *this;
}

std::string gatekeeper_contact(const GatewayListing& listing) {
    const auto port = static_cast<std::uint16_t>(listing.gatekeeper_port.value_or(default_gram_port));
    return to_string(Address{listing.host, port}) + "/jobmanager-htcgrid";
}

std::string https_url(const GatewayListing& listing) {
    return "https://" + to_string(Address{listing.host, static_cast<std::uint16_t>(listing.port)});
}

std::string factory_url(const GatewayListing& listing) {
    return https_url(listing) + "/wsrf/services/ManagedJobFactoryService";
}

}  // namespace htcgrid::info
