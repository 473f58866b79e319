#include "server/personal/grid_doors.hpp"

#include "libhtcgrid/api/json.hpp"
#include "server/assembly.hpp"
#include "server/personal/grid_security.hpp"

namespace htcgrid::server {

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
    const std::uint16_t port = listen(note, door_options(conninfo_, api_, security, {home_.run()}));
    write_https_port(home_, port);
    notifier_.emplace(notifier_options(conninfo_, settings, security), hints_);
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
