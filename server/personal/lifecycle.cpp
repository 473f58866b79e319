#include "server/personal/lifecycle.hpp"

#include <algorithm>

#include "controller/local_site.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/process_list.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "server/personal/batch_job_watch.hpp"
#include "server/personal/copies.hpp"
#include "server/personal/database_upgrade.hpp"
#include "server/personal/dispatcher_addresses.hpp"
#include "server/personal/grid_security.hpp"
#include "server/personal/host_ownership.hpp"
#include "server/personal/logout.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/state_files.hpp"
#include "server/personal/stop_request.hpp"
#include "server/personal/supervisor.hpp"
#include "server/personal/takeover.hpp"
#include "server/personal/users_batch_job.hpp"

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

/// Unlike a client of the home, this one never starts a gateway itself.
api::Gateway gateway_on_this_host(const Home& home) {
    return api::Gateway{api::SiteSocket{home.run() / Home::api_socket_name}};
}

Overview await_readiness(const Home& home, const WantedNode& wanted) {
    api::Gateway gateway = gateway_on_this_host(home);
    Overview view;
    std::string obstacle;
    std::optional<Clock::time_point> first_answer;
    const auto is_ready = [&] {
        if (const auto failure = read_failure(home)) throw Error{*failure};
        try {
            gateway.transport().set_deadline(Clock::now() + 500ms);
            view = gateway.info();
        } catch (const Error& error) {
            obstacle = error.kind() == ErrorKind::unavailable
                           ? "see the logs in " + quote(home.logs().native())
                           : error.what();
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
    for (const std::string& warning : check_grid_security({config.security}, settings))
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

bool is_on_node_of_batch_job() {
    const auto job = enclosing_batch_job();
    return job && job->is_on_its_node;
}

/// Commands on any host read from these files whether the gateway may vanish, and who may then replace it.
void note_how_it_starts(const Home& home, std::optional<pid_t> temporary_user) {
    if (temporary_user) {
        // The directory stays in place, since it is what marks the gateway as temporary.
        std::error_code ignored;
        for (const auto& earlier : fs::directory_iterator{home.temporary_users(), ignored}) {
            if (!find_live_process(earlier.path().filename().native())) remove_tree(earlier);
        }
        ProcessList{home.temporary_users()}.add(*temporary_user);
    } else {
        remove_tree(home.temporary_users());
    }
    const auto job = enclosing_batch_job();
    if (job && (temporary_user || job->is_on_its_node)) {
        replace_file(home.gateway_batch_job(), job->id.text());
    } else {
        remove_tree(home.gateway_batch_job());
    }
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
    const LogoutPlan logout = was_up || is_on_node_of_batch_job() ? LogoutPlan{} : plan_for_logout();
    if (!was_up) note_how_it_starts(home, std::nullopt);
    if (!RoleLock::holder(home.supervisor_lock())) start_role(home, "supervise", logout.wrapper);
    try {
        const Overview view = await_readiness(home, wanted);
        if (!was_up) start_watching_batch_job(home);
        const auto site = std::ranges::find(view.sites, local_site, &SiteInfo::name);
        print_line(fmt::format("htcgrid is up in {}, with {}.", printable(home.root().native()),
                               count_of(site->node.cores, "slot")));
        if (site->is_reserved) print_line("Jobs go to its batch sites, unless they have --site local.");
        if (view.problem) print_line("Problem: " + *view.problem);
        if (view.problem && was_up) print_line("A change to htcgrid.toml takes effect after 'htcgrid down'.");
        if (grid) print_grid_addresses(home, *grid);
        if (logout.problem)
            print_line(
                fmt::format("It will stop at logout, since {}. See 'htcgrid doctor'.", *logout.problem));
        if (const auto job = enclosing_batch_job(); job && job->nodes > 1 && site->node.cores > 0)
            print_line(
                fmt::format("Those slots are on one of this batch job's {} nodes. 'htcgrid run', 'farm' and "
                            "'dag --wait' use all the nodes, unless the job needs a site.",
                            job->nodes));
    } catch (const Error&) {
        write_grid_config(home, earlier_grid);
        if (!was_up && controller::local_launchers(home).empty()) stop_everything(home);
        throw;
    }
}

/// Returns once the gateway answers, or has stopped again.
void start_temporary_services(const Home& home, pid_t user, const PrivatePostgres& postgres) {
    postgres.initialise();
    replace_file(home.conninfo(), postgres.shareable_conninfo());
    clear_failure(home);
    note_how_it_starts(home, user);
    const std::string supervisor = process_identity(start_role(home, "supervise"));
    api::Gateway gateway = gateway_on_this_host(home);
    const auto has_settled = [&] {
        if (const auto failure = read_failure(home)) throw Error{*failure};
        gateway.transport().set_deadline(Clock::now() + 50ms);
        return !error_from([&] { gateway.account(); }) || !find_live_process(supervisor);
    };
    poll_until(has_settled, lifecycle_timeout);
}

/// Returns the other host on which the gateway is alive, if there is one. If that host is silent, a gateway
/// that was bound to vanish is taken over, and any other is an error.
std::optional<std::string> find_live_host(const Home& home, Duration lease) {
    while (auto host = other_host(home)) {
        const bool is_active = is_still_active(home, activity_stamp(home));
        if (other_host(home) != host) continue;
        if (is_active) return host;
        if (!is_gateway_short_lived(home)) fail_on_silent_host(home, *host);
        const auto batch_job = try_read_file(home.gateway_batch_job());
        // A lasting gateway may have outlived its batch job, where the scheduler does not end all processes.
        const bool has_ended = batch_job && has_temporary_gateway(home) &&
                               has_batch_job_ended(BatchJobId::from_text(*batch_job));
        print_line(fmt::format("htcgrid: the gateway on {} is gone, so it is being started here", *host));
        const RoleLock lifecycle = wait_for_lock(lifecycle_lock(home));
        if (other_host(home) != host) continue;
        // It fails in this way if the host shows life after all, or if a third one has come first.
        const auto failure = error_from([&] {
            take_over(home, *host, has_ended ? Duration{} : lease,
                      has_ended ? OldHost::ended : OldHost::silent);
        });
        if (failure && failure->kind() != ErrorKind::unavailable) throw Error{*failure};
    }
    return std::nullopt;
}

void start_on_this_host(const Home& home, const UpRequest& request, const Settings& settings) {
    home.create();
    const RoleLock lifecycle = wait_for_lock(lifecycle_lock(home));
    if (const auto host = request.takes_over ? other_host(home) : std::nullopt) {
        print_line(fmt::format("Watching for signs of life from {}...", *host));
        take_over(home, *host, settings.lease, OldHost::silent);
    }
    HostOwnership ownership{home};
    if (request.temporary_user && home.is_up()) return;
    if (request.upgrades_database && home.is_up())
        refuse("the database is in use", Remedy{"run 'htcgrid down' first"});
    try {
        if (!home.is_up()) start_as_only_copy(home);
        discard_unfinished_upgrade(home);
        if (request.upgrades_database) {
            print_line(upgrade_database(home));
            ownership.use_current_data();
        }
        request.temporary_user ? start_temporary_services(home, *request.temporary_user, ownership.postgres())
                               : start_services(home, request, settings, ownership.postgres());
    } catch (const Error&) {
        ownership.release_if_stopped();
        throw;
    }
}

}  // namespace

void bring_up(const Home& home, const UpRequest& request) {
    const Settings settings = read_settings(home.settings());  // A mistake there is shown here, not in a log.
    if (request.temporary_user) StopRequest::await_none(home);
    // This comes before the lifecycle lock. Where hosts share locks, a wait for that would be a wait for
    // them.
    std::optional<std::string> host =
        request.takes_over ? std::nullopt : find_live_host(home, settings.lease);
    if (request.temporary_user && home.is_up()) return;
    // A temporary gateway gives way, and its commands go on with this one.
    std::optional<StopRequest> stop;
    if (has_temporary_gateway(home) && (host || (!other_host(home) && home.is_up()))) {
        stop.emplace(home);
        host.reset();
    }
    if (!host) {
        const auto failure = error_from([&] { start_on_this_host(home, request, settings); });
        if (!failure) return;
        host = other_host(home);
        if (!host || request.takes_over) throw Error{*failure};
    }
    if (request.has_options()) fail_on_other_host(home, *host);
    if (!request.temporary_user)
        print_line(fmt::format("htcgrid is up in {}, on {}.", printable(home.root().native()), *host));
}

void take_down(const Home& home) {
    // The pids in a copy of a running home are the original's.
    if (std::error_code ignored;
        !fs::exists(home.database(), ignored) || (!home.is_up() && running_copy(home))) {
        print_line("htcgrid is not running.");
        return;
    }
    const std::optional<std::string> host = find_live_host(home, Settings{}.lease);
    if (has_temporary_gateway(home) && (host || !ProcessList{home.temporary_users()}.is_empty())) {
        print_line(fmt::format("htcgrid runs only for a command on {}, and stops when that has ended.",
                               host.value_or(host_name())));
        return;
    }
    const bool was_up = home.is_up();
    std::optional<StopRequest> stop;
    if (host) stop.emplace(home);
    home.create();
    const RoleLock lifecycle = wait_for_lock(lifecycle_lock(home));
    HostOwnership ownership{home};
    stop_everything(home);
    discard_unfinished_upgrade(home);
    write_grid_config(home, std::nullopt);
    DispatcherAddresses::forget(home);
    for (const fs::path& path : {home.temporary_users(), home.gateway_batch_job(), home.host_ports()})
        remove_tree(path);
    ownership.release_if_stopped();
    print_line(was_up ? "htcgrid is down. Any unfinished jobs go on at the next 'htcgrid up'."
                      : "htcgrid is not running.");
}

}  // namespace htcgrid::server
