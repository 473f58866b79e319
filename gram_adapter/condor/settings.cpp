#include "gram_adapter/condor/settings.hpp"

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/toml_file.hpp"

namespace htcgrid::condor {
namespace {

std::optional<fs::path> find_file(const fs::path& home) {
    if (const auto named = environment_variable("HTCGRID_GAHP_CONFIG")) return *named;
    for (const fs::path& place : {home / ".config", fs::path{"/etc"}}) {
        if (std::error_code ignored; fs::exists(place / "htcgrid/gahp.toml", ignored))
            return place / "htcgrid/gahp.toml";
    }
    return std::nullopt;
}

struct GatewayOptions {
    std::optional<api::Destination> gateway;
    std::optional<std::string> token;
    std::optional<fs::path> proxy;
    std::optional<fs::path> ca_directory;
};

api::Destination gateway_of(const GatewayOptions& given, const fs::path& home) {
    const bool is_named = environment_variable("HTCGRID_URL") || environment_variable("HTCGRID_HOME");
    api::Destination gateway = Home{home / ".htcgrid"};
    if (given.gateway || is_named)
        gateway = given.gateway ? *given.gateway : api::destination_from_environment();
    if (auto* const remote = std::get_if<api::Remote>(&gateway)) {
        if (given.token || given.proxy) {
            remote->token = given.token.value_or("");
            remote->credential.reset();
        }
        if (given.proxy && !given.token) remote->credential = {*given.proxy, *given.proxy};
        if (given.ca_directory) remote->ca_directory = given.ca_directory;
    }
    return gateway;
}

std::string read_token(const fs::path& file) {
    std::string token{trim(to_utf8(read_file(file, kibibyte)))};
    if (token.empty() || printable(token) != token)
        refuse("{} must hold one token, and nothing else", quote(file.native()));
    return token;
}

}  // namespace

GahpSettings read_gahp_settings() {
    // $HOME may be that of HTCondor's own account.
    const fs::path home = account_of(::geteuid()).home;
    GahpSettings settings{.gateway = Home{home}, .journal = home / ".local/state/htcgrid/gahp"};
    GatewayOptions given;
    if (const auto file = find_file(home)) {
        settings.file = file;
        using Text = const std::string&;
        const auto path_of = [&](Text text) {
            return text.starts_with("~/") ? home / text.substr(2) : fs::absolute(*file).parent_path() / text;
        };
        read_toml_file(*file, {{"url", [&](Text text) { given.gateway = api::destination_at(text); }},
                               {"home", [&](Text text) { given.gateway = Home{path_of(text)}; }},
                               {"token_file", [&](Text text) { given.token = read_token(path_of(text)); }},
                               {"proxy", [&](Text text) { given.proxy = path_of(text); }},
                               {"ca_directory", [&](Text text) { given.ca_directory = path_of(text); }},
                               {"journal", [&](Text text) { settings.journal = path_of(text); }},
                               {"keep", [&](Text text) { settings.keep = parse_duration(text); }}});
    }
    settings.gateway = gateway_of(given, home);
    return settings;
}

}  // namespace htcgrid::condor
