#include "server/personal/lifecycle.hpp"

#include <algorithm>

#include "controller/local_site.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "server/personal/copies.hpp"
#include "server/personal/dispatcher_addresses.hpp"
#include "server/personal/grid_security.hpp"
#include "server/personal/host_ownership.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/state_files.hpp"
#include "server/personal/supervisor.hpp"
#include "server/personal/takeover.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// This is long enough for PostgreSQL to recover from a crash.
constexpr auto lifecycle_timeout = 120s;

RoleLock wait_for_lock(const fs::path& path, const std::function<void(pid_t)>& meanwhile = {}) {
    std::optional<RoleLock> lock;
    poll_until(
        [&] {
            lock = RoleLock::try_take(path);
            const auto holder = lock || !meanwhile ? std::nullopt : RoleLock::holder(path);
            if (holder && holder->pid > 0) meanwhile(holder->pid);
            return lock.has_value();
        },
        lifecycle_timeout);
    if (!lock) fail(ErrorKind::unavailable, "another process keeps {} locked", quote(path.native()));
    return std::move(*lock);
}

void stop_everything(const Home& home) {
    const RoleLock lock = wait_for_lock(home.supervisor_lock(), [](pid_t supervisor) {
        ::kill(supervisor, SIGTERM);
        ::kill(supervisor, SIGCONT);
    });
    stop_services(home);
}

/// What `up` was told that this machine offers.
struct WantedNode {
    std::optional<int> slots;
    Amounts named;

    [[nodiscard]] bool matches(ResourceSet node) const {
        if (named[gpu_resource] == 0) node.named.set(gpu_resource, 0);
        return node.cores == slots.value_or(node.cores) && node.named == named;
    }
};

WantedNode wanted_node(const Home& home, const UpRequest& request) {
    WantedNode wanted{request.slots, read_offered(home).named};
    with_subject(
        [] { return "--resource"; },
        [&] {
            for (const std::string& text : request.resources) wanted.named.assign(text);
            check_offered(wanted.named);
            static_cast<void>(choose_devices(static_cast<int>(wanted.named[gpu_resource] / whole_amount)));
        });
    return wanted;
}

bool can_run_tasks(const Overview& view, const WantedNode& wanted) {
    const auto site = std::ranges::find(view.sites, local_site, &SiteInfo::name);
    if (site == view.sites.end() || !wanted.matches(site->node)) return false;
    return site->node.cores == 0 || std::ranges::any_of(view.partitions, [&](const PartitionInfo& partition) {
               const auto is_its_launcher = [&](const ProcessInfo& process) {
                   return std::to_string(process.pid) == partition.handle;
               };
               return partition.site == site->name && partition.state == PartitionState::running &&
                      partition.capacity == site->node &&
                      std::ranges::any_of(view.processes, is_its_launcher);
           });
}

Overview await_readiness(const Home& home, const WantedNode& wanted) {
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
        if (read_grid_config(home) && !fs::exists(home.grid_exports())) {
            obstacle = "the grid endpoints have not opened";
            return false;
        }
        if (std::ranges::any_of(view.sites,
                                [](const SiteInfo& site) { return !site.is_checked && !site.problem; }) &&
            Clock::now() - *first_answer < 10s)
            return false;
        return can_run_tasks(view, wanted) || has_failed;
    };
    if (!poll_until(is_ready, lifecycle_timeout))
        fail(ErrorKind::unavailable, "the gateway did not come up: {}", obstacle);
    if (view.problem && !can_run_tasks(view, wanted)) fail(ErrorKind::unavailable, "{}", *view.problem);
    return view;
}

void print_line(const std::string& line) {
    static_cast<void>(try_write(STDERR_FILENO, line + "\n"));
}

/// While the grid listeners are open, an option that is not given keeps its earlier value.
std::optional<GridConfig> prepare_grid_config(const Home& home, const UpRequest& request,
                                              const GridSettings& settings) {
    if (!request.grid && !request.grid_security && !request.https_port && !request.gram_port)
        return read_grid_config(home);
    GridConfig config = read_grid_config(home).value_or(GridConfig{home.grid_security()});
    if (request.grid_security) config.security = fs::absolute(*request.grid_security);
    if (request.https_port) config.https_port = static_cast<std::uint16_t>(*request.https_port);
    if (request.gram_port) config.gram_port = static_cast<std::uint16_t>(*request.gram_port);
    if (config.security == home.grid_security()) make_own_grid_security(home, settings.host_name);
    for (const std::string& warning : check_grid_security({config.security}, settings.host_name))
        print_line("htcgrid: " + warning);
    return config;
}

void print_grid_addresses(const Home& home, const GridConfig& config) {
    const auto exports = try_read_file(home.grid_exports());
    if (!exports) return;
    const auto addresses = api::parse_reply<api::Exports>(*exports);
    print_line(
        fmt::format(R"sh(Its grid endpoints are at {} and {}, with {}. For clients: eval "$(htcgrid env)")sh",
                    addresses.https.value_or(""), addresses.gram5.value_or(""),
                    config.security == home.grid_security()
                        ? "a CA of its own"
                        : "the certificates in " + printable(config.security.native())));
}

void start_services(const Home& home, const UpRequest& request, const Settings& settings,
                    const PrivatePostgres& postgres) {
    const WantedNode wanted = wanted_node(home, request);
    const std::optional<GridConfig> earlier_grid = read_grid_config(home);
    const std::optional<GridConfig> grid = prepare_grid_config(home, request, settings.grid);
    const bool was_up = home.is_up();
    postgres.initialise();
    replace_file(home.conninfo(), postgres.shareable_conninfo());
    write_grid_config(home, grid);
    clear_failure(home);
    if (wanted.slots) write_slots(home, *wanted.slots);
    if (!request.resources.empty()) write_offered_amounts(home, wanted.named);
    if (const auto server = server_pid(home)) ::kill(*server, reload_signal);
    if (!RoleLock::holder(home.supervisor_lock())) start_role(home, "supervise");
    try {
        const Overview view = await_readiness(home, wanted);
        const auto site = std::ranges::find(view.sites, local_site, &SiteInfo::name);
        print_line(fmt::format("htcgrid is up in {}, with {}.", printable(home.root().native()),
                               count_of(site->node.cores, "slot")));
        if (site->is_reserved) print_line("Jobs go to its batch sites, unless they have --site local.");
        if (view.problem) print_line("Problem: " + *view.problem);
        if (view.problem && was_up) print_line("A change to htcgrid.toml takes effect after 'htcgrid down'.");
        if (grid) print_grid_addresses(home, *grid);
    } catch (const Error&) {
        write_grid_config(home, earlier_grid);
        if (!was_up && controller::local_launchers(home).empty()) stop_everything(home);
        throw;
    }
}

}  // namespace

void bring_up(const Home& home, const UpRequest& request) {
    // This comes first: where hosts share locks, the wait for the lifecycle lock would be a wait for that
    // host.
    if (const auto host = other_host(home); host && !request.takes_over) fail_on_other_host(home, *host);
    const Settings settings = read_settings(home.settings());  // A mistake there is shown here, not in a log.
    home.create();
    const RoleLock lifecycle = wait_for_lock(lifecycle_lock(home));
    if (const auto host = request.takes_over ? other_host(home) : std::nullopt) {
        print_line(fmt::format("Watching for signs of life from {}...", *host));
        take_over(home, *host, settings.lease);
    }
    HostOwnership ownership{home};
    try {
        if (!home.is_up()) start_as_only_copy(home);
        start_services(home, request, settings, ownership.postgres());
    } catch (const Error&) {
        ownership.release_if_stopped();
        throw;
    }
}

void take_down(const Home& home) {
    // The pids in a copy of a running home are the original's.
    if (std::error_code ignored;
        !fs::exists(home.database(), ignored) || (!home.is_up() && running_copy(home))) {
        print_line("htcgrid is not running.");
        return;
    }
    home.create();
    const RoleLock lifecycle = wait_for_lock(lifecycle_lock(home));
    HostOwnership ownership{home};
    const bool was_up = home.is_up();
    stop_everything(home);
    write_grid_config(home, std::nullopt);
    DispatcherAddresses::forget(home);
    ownership.release_if_stopped();
    print_line(was_up ? "htcgrid is down. Unfinished jobs go on at the next 'htcgrid up'."
                      : "htcgrid is not running.");
}

}  // namespace htcgrid::server
