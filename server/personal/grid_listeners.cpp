#include "server/personal/grid_listeners.hpp"

#include "libhtcgrid/json/json.hpp"
#include "server/http/free_port.hpp"
#include "server/personal/grid_security.hpp"
#include "server/service_setup.hpp"

namespace htcgrid::server {
namespace {

/// The endpoints and contacts that clients hold have the port in them, so it stays the same if it can.
std::uint16_t listen(const Home& home, ListenerKind listener, std::optional<std::uint16_t> chosen,
                     std::uint16_t usual, const std::function<void(std::uint16_t)>& open_on) {
    if (chosen) open_on(*chosen);
    const std::uint16_t port =
        chosen ? *chosen : on_a_free_port(read_port(home, listener).value_or(usual), open_on);
    write_port(home, listener, port);
    return port;
}

}  // namespace

void GridListeners::reconcile() {
    const std::optional<GridConfig> config = read_grid_config(home_);
    std::string stamp;
    if (config) stamp = config->text() + listener_stamp(api_.settings->grid, {config->security});
    const bool is_due = next_try_ ? Clock::now() > *next_try_ : config && !fs::exists(home_.grid_exports());
    if (stamp == stamp_ && !is_due) return;
    stamp_ = stamp;
    next_try_.reset();
    close();
    try {
        if (config) return open(*config);
    } catch (const Error& error) {
        warn_(fmt::format("the grid endpoints cannot open: {}", error.what()));
        close();
        write_failure(home_, error);
        next_try_ = Clock::now() + std::chrono::seconds{1};
    }
    ::unlink(home_.grid_exports().c_str());
}

void GridListeners::open(const GridConfig& config) {
    const GridSecurity security{config.security};
    const GridSettings settings = api_.settings->grid;
    const Secrets secrets{home_.run()};
    Gateway::Options options = https_options(conninfo_, api_, security, secrets);
    const std::uint16_t https_port =
        listen(home_, ListenerKind::https, config.https_port, default_https_port, [&](std::uint16_t port) {
            std::get<TlsEndpoint>(options.endpoint).address.port = port;
            gateway_.emplace(options, hints_);
        });
    const std::uint16_t gram_port =
        listen(home_, ListenerKind::gram, config.gram_port, default_gram_port, [&](std::uint16_t port) {
            gatekeeper_.emplace(grid_protocol(store::GridProtocol::gram5), options, port, hints_);
        });
    notifier_ = seg::start_notifier(notifier_options(conninfo_, settings, security, secrets), hints_);
    api::Exports exports{.https = "https://" + to_string(Address{settings.host_name, https_port}),
                         .gram5 = to_string(Address{settings.host_name, gram_port}) + "/jobmanager"};
    exports.arc = *exports.https + "/arex";
    log::info("the grid endpoints are open at {} and {}", *exports.https, *exports.gram5);
    if (config.security == home_.grid_security()) {
        exports.ca_directory = security.authorities();
        exports.proxy = own_proxy(home_);
    }
    replace_file(home_.grid_exports(), api::to_json(exports));
}

void GridListeners::close() {
    gatekeeper_.reset();
    gateway_.reset();
    notifier_.reset();
}

}  // namespace htcgrid::server
