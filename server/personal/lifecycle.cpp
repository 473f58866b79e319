#include "server/personal/lifecycle.hpp"

#include <algorithm>

#include "controller/local_site.hpp"
#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/lock.hpp"
#include "server/personal/copies.hpp"
#include "server/personal/grid_security.hpp"
#include "server/personal/host_claim.hpp"
#include "server/personal/notes.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/reach.hpp"
#include "server/personal/supervisor.hpp"
#include "server/personal/takeover.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// Long enough for PostgreSQL to recover from a crash.
constexpr auto patience = 120s;

RoleLock wait_for_lock(const fs::path& path, const std::function<void(pid_t)>& meanwhile = {}) {
    std::optional<RoleLock> lock;
    eventually(
        [&] {
            lock = RoleLock::try_take(path);
            const auto holder = lock || !meanwhile ? std::nullopt : RoleLock::holder(path);
            if (holder && holder->pid > 0) meanwhile(holder->pid);
            return lock.has_value();
        },
        patience);
    if (!lock) fail(ErrorKind::unavailable, "another process keeps {} locked", quote(path.native()));
    return std::move(*lock);
}

/// One `up` or `down` at a time.
RoleLock take_turn(const Home& home) {
    return wait_for_lock(lifecycle_lock(home));
}

void stop_everything(const Home& home) {
    const RoleLock lock = wait_for_lock(home.supervisor_lock(), [](pid_t supervisor) {
        ::kill(supervisor, SIGTERM);
        ::kill(supervisor, SIGCONT);
    });
    stop_services(home);
}

bool can_run_tasks(const Overview& view, std::optional<int> slots) {
    const auto site = std::ranges::find(view.sites, local_site, &SiteInfo::name);
    if (site == view.sites.end() || site->node.cores != slots.value_or(site->node.cores)) return false;
    return site->node.cores == 0 || std::ranges::any_of(view.partitions, [&](const PartitionInfo& partition) {
               const auto is_its_launcher = [&](const ProcessInfo& process) {
                   return std::to_string(process.pid) == partition.handle;
               };
               return partition.site == site->name && partition.state == PartitionState::running &&
                      partition.capacity == site->node &&
                      std::ranges::any_of(view.processes, is_its_launcher);
           });
}

Overview await_readiness(const Home& home, std::optional<int> slots) {
    api::Gateway gateway{home};
    Overview view;
    std::string obstacle;
    std::optional<Clock::time_point> first_answer;
    const auto is_ready = [&] {
        if (const auto failure = read_failure(home)) throw Error{*failure};
        try {
            gateway.transport().set_deadline(Clock::now() + 500ms);
            view = gateway.info();
        } catch (const Error& error) {
            obstacle = error.what();
            return false;
        }
        obstacle = "no launcher has connected";
        if (!first_answer) first_answer = Clock::now();
        // The problem may be an old one, until the controller has had its try.
        const bool has_failed = view.problem &&
                                std::ranges::count(view.partitions, local_site, &PartitionInfo::site) == 0 &&
                                Clock::now() - *first_answer > 2s;
        if (read_grid_note(home) && !fs::exists(home.grid_exports())) {
            obstacle = "the grid doors have not opened";
            return false;
        }
        if (std::ranges::any_of(view.sites,
                                [](const SiteInfo& site) { return !site.is_checked && !site.problem; }) &&
            Clock::now() - *first_answer < 10s)
            return false;
        return can_run_tasks(view, slots) || has_failed;
    };
    if (!eventually(is_ready, patience))
        fail(ErrorKind::unavailable, "the gateway did not come up: {}", obstacle);
    if (view.problem && !can_run_tasks(view, slots)) fail(ErrorKind::unavailable, "{}", *view.problem);
    return view;
}

void tell(const std::string& line) {
    static_cast<void>(try_write(STDERR_FILENO, line + "\n"));
}

/// What is not given stays as it is while the doors are open.
std::optional<GridNote> plan_doors(const Home& home, const UpRequest& request, const GridSettings& settings) {
    if (!request.grid && !request.grid_security && !request.https_port && !request.gram_port)
        return read_grid_note(home);
    GridNote note = read_grid_note(home).value_or(GridNote{home.grid_security()});
    if (request.grid_security) note.security = fs::absolute(*request.grid_security);
    if (request.https_port) note.https_port = static_cast<std::uint16_t>(*request.https_port);
    if (request.gram_port) note.gram_port = static_cast<std::uint16_t>(*request.gram_port);
    if (note.security == home.grid_security()) make_own_grid_security(home, settings.host_name);
    for (const std::string& warning : check_grid_security({note.security}, settings.host_name))
        tell("htcgrid: " + warning);
    return note;
}

void tell_of_doors(const Home& home, const GridNote& note) {
    const auto exports = try_read_file(home.grid_exports());
    if (!exports) return;
    const auto doors = api::parse_reply<api::Exports>(*exports);
    tell(fmt::format(R"sh(Its grid doors are at {} and {}, with {}. For clients: eval "$(htcgrid env)")sh",
                     doors.https.value_or(""), doors.gram5.value_or(""),
                     note.security == home.grid_security()
                         ? "a CA of its own"
                         : "the certificates in " + printable(note.security.native())));
}

void start_services(const Home& home, const UpRequest& request, const Settings& settings,
                    const PrivatePostgres& postgres) {
    const std::optional<int>& slots = request.slots;
    const std::optional<GridNote> earlier_doors = read_grid_note(home);
    const std::optional<GridNote> doors = plan_doors(home, request, settings.grid);
    const bool was_up = home.is_up();
    postgres.initialise();
    replace_file(home.conninfo(), postgres.shareable_conninfo());
    write_grid_note(home, doors);
    clear_failure(home);
    if (slots) write_slots(home, *slots);
    if (const auto server = server_pid(home)) ::kill(*server, look_signal);
    if (!RoleLock::holder(home.supervisor_lock())) start_role(home, "supervise");
    try {
        const Overview view = await_readiness(home, slots);
        const auto site = std::ranges::find(view.sites, local_site, &SiteInfo::name);
        tell(fmt::format("htcgrid is up in {}, with {}.", printable(home.root().native()),
                         count_of(site->node.cores, "slot")));
        if (site->is_reserved) tell("Jobs go to its batch sites, unless they have --site local.");
        if (view.problem) tell("Problem: " + *view.problem);
        if (view.problem && was_up) tell("A change to htcgrid.toml takes effect after 'htcgrid down'.");
        if (doors) tell_of_doors(home, *doors);
    } catch (const Error&) {
        write_grid_note(home, earlier_doors);
        if (!was_up && controller::local_launchers(home).empty()) stop_everything(home);
        throw;
    }
}

}  // namespace

void bring_up(const Home& home, const UpRequest& request) {
    // This comes first, since where locks are shared the wait for a turn would be a wait for that host.
    if (const auto host = other_host(home); host && !request.takes_over) fail_on_other_host(home, *host);
    const Settings settings = read_settings(home.settings());  // A mistake there is shown here, not in a log.
    home.create();
    const RoleLock turn = take_turn(home);
    if (const auto host = request.takes_over ? other_host(home) : std::nullopt) {
        tell(fmt::format("Watching for signs of life from {}...", *host));
        take_over(home, *host, settings.lease);
    }
    HostClaim claim{home};
    try {
        if (!home.is_up()) start_as_only_copy(home);
        start_services(home, request, settings, claim.postgres());
    } catch (const Error&) {
        claim.release_if_stopped();
        throw;
    }
}

void take_down(const Home& home) {
    // The pids in a copy of a running home are the original's.
    if (std::error_code ignored;
        !fs::exists(home.database(), ignored) || (!home.is_up() && running_copy(home))) {
        tell("htcgrid is not running.");
        return;
    }
    home.create();
    const RoleLock turn = take_turn(home);
    HostClaim claim{home};
    const bool was_up = home.is_up();
    stop_everything(home);
    write_grid_note(home, std::nullopt);
    Reach::forget(home);
    claim.release_if_stopped();
    tell(was_up ? "htcgrid is down. Unfinished jobs go on at the next 'htcgrid up'."
                : "htcgrid is not running.");
}

}  // namespace htcgrid::server
