#include "controller/local_site.hpp"

#include <algorithm>
#include <utility>

#include "controller/local_plan.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/process_mark.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/partitions.hpp"

namespace htcgrid::controller {
namespace {

constexpr const char* ticket_name = "ticket";
constexpr const char* process_file = "process";
constexpr const char* mark_file = "mark";
constexpr const char* stderr_file = "stderr";

ResourceSet local_node(ResourceSet offered, const Settings& settings) {
    offered.memory = settings.local_memory.value_or(granted_memory());
    if (offered.named[gpu_resource] == 0)
        offered.named.set(gpu_resource, std::ssize(granted_gpus().devices) * whole_amount);
    return offered;
}

Duration exit_timeout(const Settings& settings) {
    return settings.kill_grace + std::chrono::seconds{10};
}

std::vector<fs::path> partition_directories(const Home& home) {
    std::error_code ignored;
    return {fs::directory_iterator{home.partitions(), ignored}, fs::directory_iterator{}};
}

std::optional<pid_t> launcher_in(const fs::path& directory) {
    const auto pid = find_live_process(try_read_file(directory / process_file).value_or(""));
    if (!pid) return std::nullopt;
    // A copy of a running home names the original's launcher, which writes to the original's file.
    std::error_code error;
    const bool is_ours = fs::equivalent(fmt::format("/proc/{}/fd/2", *pid), directory / stderr_file, error);
    return is_ours || error || !fs::exists(directory / stderr_file, error) ? pid : std::nullopt;
}

/// Kills what a dead launcher has left behind, and says whether nothing is left.
bool kill_leftovers(const fs::path& directory) {
    const auto mark = to_integer<std::int64_t>(try_read_file(directory / mark_file).value_or(""));
    return !mark || poll_until([&] { return kill_marked_processes(ProcessMark{*mark}); },
                               std::chrono::milliseconds{200});
}

/// Returns the reason to record for a partition whose launcher has exited.
std::string launcher_end_reason(const PartitionInfo& partition, const fs::path& directory) {
    if (!partition.note.empty()) return partition.note;
    if (std::string line = last_lines(directory / stderr_file, 1); !line.empty()) return line;
    return partition.joined > 0 && partition.launchers == 0 ? "its launcher left" : "its process died";
}

}  // namespace

LocalSite::LocalSite(Home home, const Settings& settings, const ResourceSet& offered, Ticket ticket)
    : home_{std::move(home)},
      info_{.name = local_site,
            .scheduler = local_site,
            .node = local_node(offered, settings),
            .time_limit = settings.local_time_limit},
      ticket_{std::move(ticket)},
      exit_timeout_{exit_timeout(settings)} {
    for (const fs::path& directory : partition_directories(home_)) {
        if (!launcher_in(directory)) continue;
        try {
            Ticket earlier = read_ticket(directory / ticket_name);
            earlier.dispatchers = ticket_.dispatchers;
            write_ticket(directory / ticket_name, earlier);
        } catch (const Error& error) {
            log::warn("{}", error.what());
        }
    }
}

fs::path LocalSite::directory_of(PartitionId partition) const {
    return home_.partitions() / std::to_string(number(partition));
}

void LocalSite::reconcile(store::Database& database, const SiteInfo& site, const SiteSnapshot& snapshot,
                          std::span<const CapacityNeed> needs) {
    LocalSiteState state{.site = site};
    for (const PartitionInfo& partition : snapshot.partitions) {
        if (partition.site != local_site) continue;
        const fs::path directory = directory_of(partition.id);
        const auto launcher = launcher_in(directory);
        // A launcher on this very machine is silent only if it is stuck, and its tasks wait for its death.
        if (launcher && partition.silent_launchers > 0) {
            store::drain_partition(database.connection(), partition.id,
                                   "its launcher was silent until its lease ran out");
            ::kill(*launcher, SIGKILL);
            return database.announce({.partitions = true});
        }
        if (!launcher) {
            if (!kill_leftovers(directory)) continue;
            // The snapshot is out of date now, and the hint triggers another pass.
            return end(database, partition.id, launcher_end_reason(partition, directory),
                       partition.joined == 0 && partition.state != PartitionState::draining);
        }
        state.partitions.push_back(partition);
    }
    const PartitionGroup group{.owner = account_of(::geteuid()).name, .is_reserved = state.site.is_reserved};
    for (const SubmitBackoff& backoff : snapshot.backoffs) {
        // Whoever restarts us may have mended the site, so it gets one try without a wait.
        if (backoff.applies_to(local_site, group) && has_tried_) state.pause_left = backoff.pause_left();
    }
    for (const CapacityNeed& need : needs) state.runnable.push_back(need.demand);

    const LocalPlan plan = plan_local_site(state);
    for (const PartitionId partition : plan.drain) {
        store::drain_partition(database.connection(), partition, "it was replaced");
        database.announce({.partitions = true});
    }
    for (const PartitionId partition : plan.cancel) cancel(partition);
    if (plan.start) start(database, group);
}

void LocalSite::start(store::Database& database, const PartitionGroup& group) {
    has_tried_ = true;
    Ticket ticket = ticket_;
    ticket.secret = random_token();
    ticket.partition =
        store::add_partition(database.connection(), local_site, group, info_.time_limit, ticket.secret);
    pid_t pid = 0;
    try {
        pid = start_launcher(ticket);
    } catch (const Error& error) {
        log::warn("site local could not start a partition: {}", error.what());
        return end(database, ticket.partition, error.what(), true);
    }
    store::note_partition_handle(database.connection(), ticket.partition, std::to_string(pid));
    log::info("partition {} is {} at site local", number(ticket.partition), pid);
    database.announce({.partitions = true});
}

pid_t LocalSite::start_launcher(const Ticket& ticket) const {
    const fs::path directory = directory_of(ticket.partition);
    make_private_directory(directory);
    write_ticket(directory / ticket_name, ticket);
    const std::string mark = std::to_string(static_cast<std::int64_t>(new_process_mark()));
    replace_file(directory / mark_file, mark);
    const fs::path program = sibling_program("htcgrid-launcher");
    std::vector<std::string> environment = service_environment();
    environment.push_back("HTCGRID_HOME=" +
                          home_.root().native());  // For nodes that send files to other sites.
    std::vector<std::string> arguments = resource_options(info_.node.named);
    arguments.insert(
        arguments.begin(),
        {program, "--slots", std::to_string(info_.node.cores), "--memory",
         fmt::format("{}B", info_.node.memory), "--scratch", directory, "--overflow", home_.overflow(),
         "--log", home_.logs() / "launcher.log", "--mark", mark, directory / ticket_name});
    const pid_t pid = start_process({.program = program,
                                     .arguments = std::move(arguments),
                                     .environment = environment,
                                     .log = directory / stderr_file});
    replace_file(directory / process_file, process_identity(pid));
    return pid;
}

void LocalSite::cancel(PartitionId partition) {
    const auto pid = launcher_in(directory_of(partition));
    if (!pid) return;
    const auto first_asked = cancelled_.try_emplace(partition, Clock::now()).first->second;
    ::kill(*pid, Clock::now() - first_asked > exit_timeout_ ? SIGKILL : SIGTERM);
    ::kill(*pid, SIGCONT);
}

void LocalSite::end(store::Database& database, PartitionId partition, const std::string& note,
                    bool is_fault) {
    store::end_partition(database, partition, note, is_fault ? store::Fault::yes : store::Fault::no,
                         store::Processes::dead);
    cancelled_.erase(partition);
    remove_tree(directory_of(partition));
    log::info("partition {} has ended", number(partition));
}

std::vector<pid_t> local_launchers(const Home& home) {
    std::vector<pid_t> pids;
    for (const fs::path& directory : partition_directories(home)) {
        if (const auto pid = launcher_in(directory)) pids.push_back(*pid);
    }
    return pids;
}

void stop_local_launchers(const Home& home, const Settings& settings) {
    for (const pid_t pid : local_launchers(home)) end_process(pid, SIGTERM, exit_timeout(settings));
}

}  // namespace htcgrid::controller
