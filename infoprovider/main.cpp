// htcgrid-info: an information provider for a BDII. Such a provider gets no arguments and no credential,
// and an entry that it stops printing is deleted. So it remembers the gateway's last answer, and when
// there is none it prints the same entries as closed.
#include "infoprovider/formats.hpp"
#include "infoprovider/queues.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/config/arguments.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::info {
namespace {

constexpr const char* program_name = "htcgrid-info";
constexpr std::chrono::seconds gateway_timeout{20};

void print_warning(std::string_view line) {
    static_cast<void>(try_write(STDERR_FILENO, fmt::format("{}: {}\n", program_name, line)));
}

fs::path cache_file_of(const api::Destination& destination) {
    if (const auto* home = std::get_if<Home>(&destination)) return home->run() / "last-load";
    const fs::path directory = fs::temp_directory_path() / fmt::format("htcgrid-{}", ::geteuid());
    make_private_directory(directory);
    const auto* const remote = std::get_if<api::Remote>(&destination);
    const std::string place =
        remote != nullptr ? remote->url : std::get<api::SiteSocket>(destination).path.native();
    return directory / ("last-load-" + sha256(place));
}

Load default_load(const api::Destination& destination) {
    const GridSettings defaults;
    Address address{defaults.host_name, default_https_port};
    if (const auto* remote = std::get_if<api::Remote>(&destination)) address = parse_url(remote->url).address;
    return {.listing = {address.host, address.port, defaults.site_name, defaults.vos},
            .version = std::string{version()},
            .platform = machine_type()};
}

/// Runs `work` and only reports a failure, so that a cache that cannot be written does not lose the answer.
void try_or_warn(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        print_warning(error.what());
    }
}

Load find_load() {
    api::Destination destination = api::destination_from_environment();
    if (auto* const remote = std::get_if<api::Remote>(&destination))
        *remote = {.url = remote->url, .ca_directory = remote->ca_directory};
    std::optional<Load> load;
    try_or_warn([&] {
        api::Gateway gateway{destination};
        gateway.transport().set_deadline(Clock::now() + gateway_timeout);
        load = gateway.load();
        replace_file(cache_file_of(destination), api::to_json(load.value_or(Load{})));
    });
    if (load && !load->outages.empty()) print_warning(describe_outages(load->outages));
    if (load) return *load;
    try_or_warn([&] {
        if (const auto last = try_read_file(cache_file_of(destination))) load = api::parse_reply<Load>(*last);
    });
    return as_closed(load.value_or(default_load(destination)), time_now());
}

int run(int argc, char** argv) {
    std::optional<Format> format;
    bool json = false;
    CLI::App app{
        "Prints the load of a gateway for a grid information system, by default as GLUE 1.3 and 2.0 LDIF. It "
        "asks the gateway at $HTCGRID_URL, or else your personal gateway. If the gateway does not answer or "
        "cannot run tasks, its entries are printed as closed.",
        program_name};
    app.formatter(std::make_shared<HelpFormatter>());
    add_parsed_option(app, "--format", "glue1|glue2|mds|prometheus|json", "Print only this format",
                      [&](const std::string& text) {
                          json = lower_case(text) == "json";
                          if (!json) format = parse_name<Format>(lower_case(text));
                      });
    app.add_flag("--json", json, "Print JSON")->excludes("--format");
    app.footer("Example:\n  HTCGRID_URL=https://gw.example.org:8443 htcgrid-info --format glue2");
    if (!parse_arguments(app, argc, argv)) return exit_success;
    const Load load = find_load();
    std::string text = format ? format_load(load, *format) : glue1_ldif(load) + glue2_ldif(load);
    if (json) text = api::to_json(load) + "\n";
    write_all(STDOUT_FILENO, text, "standard output");
    return load.is_up ? exit_success : exit_no_gateway;
}

}  // namespace
}  // namespace htcgrid::info

int main(int argc, char** argv) {
    using namespace htcgrid::info;
    return htcgrid::run_program(program_name, [&] { return run(argc, argv); });
}
