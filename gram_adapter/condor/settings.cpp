#include "gram_adapter/condor/settings.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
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
    std::optional<fs::path> token_file;
    std::optional<fs::path> proxy;
    std::optional<fs::path> ca_directory;
};

api::Destination gateway_of(const GatewayOptions& given, const fs::path& home) {
    const bool is_named = environment_variable("HTCGRID_URL") || environment_variable("HTCGRID_HOME");
    api::Destination gateway = Home{home / ".htcgrid"};
    if (given.gateway || is_named)
        gateway = given.gateway ? *given.gateway : api::destination_from_environment();
    if (auto* const remote = std::get_if<api::Remote>(&gateway)) {
        if (given.token_file || given.proxy) {
            remote->token.clear();
            remote->token_file = given.token_file;
            remote->credential.reset();
        }
        if (given.proxy && !given.token_file) remote->credential = {*given.proxy, *given.proxy};
        if (given.ca_directory) remote->ca_directory = given.ca_directory;
    }
    return gateway;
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
        read_toml_file(*file,
                       {{"url", [&](Text text) { given.gateway = api::destination_at(text); }},
                        {"home", [&](Text text) { given.gateway = Home{path_of(text)}; }},
                        {"token_file",
                         [&](Text text) {
                             given.token_file = path_of(text);
                             static_cast<void>(api::Remote{.token_file = given.token_file}.current_token());
                         }},
                        {"proxy", [&](Text text) { given.proxy = path_of(text); }},
                        {"ca_directory", [&](Text text) { given.ca_directory = path_of(text); }},
                        {"journal", [&](Text text) { settings.journal = path_of(text); }},
                        {"keep", [&](Text text) { settings.keep = parse_duration(text); }}});
    }
    settings.gateway = gateway_of(given, home);
    return settings;
}

}  // namespace htcgrid::condor
