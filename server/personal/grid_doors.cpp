#include "server/personal/grid_doors.hpp"

#include "infoprovider/formats.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/identity/issue.hpp"
#include "server/personal/grid_security.hpp"

namespace htcgrid::server {
namespace {

seg::Message compose(const store::Notice& notice, const store::GridJob& job, const Progress& progress) {
    auto [headers, body] = ws::compose_notification(notice, job, progress);
    return {std::move(headers), std::move(body)};
}

}  // namespace

void GridDoors::tend() {
    const std::optional<GridNote> note = read_grid_note(home_);
    std::string stamp;
    if (note) {
        const GridSecurity security{note->security};
        stamp = note->text() + stamp_of(security.host_certificate()) + stamp_of(security.host_key());
    }
    const bool is_due = next_try_ ? Clock::now() > *next_try_ : note && !fs::exists(home_.grid_exports());
    if (stamp == stamp_ && !is_due) return;
    stamp_ = stamp;
    next_try_.reset();
    gateway_.reset();
    notifier_.reset();
    try {
        if (note) return open(*note);
    } catch (const Error& error) {
        complain_(fmt::format("the grid doors cannot open: {}", error.what()));
        write_failure(home_, error);
        next_try_ = Clock::now() + std::chrono::seconds{1};
    }
    ::unlink(home_.grid_exports().c_str());
}

void GridDoors::open(const GridNote& note) {
    const GridSecurity security{note.security};
    const GridSettings& settings = api_.settings.grid;
    const ws::DoorContext door{
        .settings = api_.settings,
        .ca_directory = security.authorities(),
        .delegation = identity::load_or_create_own(home_.run() / "delegation.pem", "htcgrid delegation",
                                                   identity::make_rsa_key),
        .sealing_secret = sealing_secret(home_),
        .started = time_now(),
        .account = api_.account,
        .computing_elements = [api = api_](db::Connection& connection) {
            return info::mds_computing_elements(survey(api, connection).load);
        }};
    const TlsPlace place{{settings.listen},
                         identity::load_credential(security.host_certificate(), security.host_key())};
    const std::uint16_t port = listen(note, {conninfo_, place, api_, security, door});
    write_https_port(home_, port);
    notifier_.emplace(seg::Notifier::Options{.conninfo = conninfo_,
                                             .courier = {{security.host_certificate(), security.host_key()},
                                                         security.authorities()},
                                             .attempts = settings.notify_attempts,
                                             .compose = compose},
                      hints_);
    api::Exports exports{.https = "https://" + to_string(Address{settings.host_name, port})};
    log::info("the grid doors are open at {}", *exports.https);
    if (note.security == home_.grid_security()) {
        exports.ca_directory = security.authorities();
        exports.proxy = own_proxy(home_);
    }
    replace_file(home_.grid_exports(), api::to_json(exports));
}

/// The endpoints that clients hold have the port in them, so it stays the same if it can.
std::uint16_t GridDoors::listen(const GridNote& note, Gateway::Options options) {
    const auto open_on = [&](std::uint16_t port) {
        std::get<TlsPlace>(options.place).address.port = port;
        gateway_.emplace(options, hints_);
    };
    if (!note.port) return on_a_free_port(read_https_port(home_).value_or(usual_https_port), open_on);
    open_on(*note.port);
    return *note.port;
}

}  // namespace htcgrid::server
