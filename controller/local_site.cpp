#include "controller/local_site.hpp"

#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/fail.hpp"

namespace htcgrid::controller {
namespace {

constexpr const char* ticket_file = "ticket";
constexpr const char* process_file = "process";
constexpr const char* last_words_file = "stderr";

Duration time_to_leave(const Settings& settings) {
    return settings.kill_grace + std::chrono::seconds{10};
}

std::vector<fs::path> partition_directories(const Home& home) {
    std::error_code ignored;
    return {fs::directory_iterator{home.partitions(), ignored}, fs::directory_iterator{}};
}

std::optional<pid_t> launcher_in(const fs::path& directory) {
    return living_process(try_read_file(directory / process_file).value_or(""));
}

}  // namespace

LocalSite::LocalSite(Home home, const Settings& settings, int slots, const Address& dispatcher)
    : home_{std::move(home)},
      info_{.name = name,
            .scheduler = name,
            .node = {slots, settings.local_memory.value_or(granted_memory()),
                     static_cast<int>(granted_gpus().size())},
            .time_limit = settings.local_time_limit},
      time_to_leave_{time_to_leave(settings)} {
    for (const fs::path& directory : partition_directories(home_)) {
        if (!launcher_in(directory)) continue;
        try {
            Ticket ticket = read_ticket(directory / ticket_file);
            ticket.dispatchers = {dispatcher};
            write_ticket(directory / ticket_file, ticket);
        } catch (const Error& error) {
            log::warn("{}", error.what());
        }
    }
}

fs::path LocalSite::directory_of(PartitionId partition) const {
    return home_.partitions() / std::to_string(static_cast<std::int64_t>(partition));
}

std::string LocalSite::submit(const Ticket& ticket) {
    const fs::path directory = directory_of(ticket.partition);
    make_private_directory(directory);
    write_ticket(directory / ticket_file, ticket);
    const fs::path program = sibling_program("htcgrid-launcher");
    const pid_t pid = start_process(
        {.program = program,
         .arguments = {program, "--slots", std::to_string(info_.node.cores), "--memory",
                       fmt::format("{}B", info_.node.memory), "--scratch", directory, "--overflow",
                       home_.overflow(), "--log", home_.logs() / "launcher.log", directory / ticket_file},
         .environment = service_environment(),
         .log = directory / last_words_file});
    replace_file(directory / process_file, process_identity(pid));
    return std::to_string(pid);
}

std::map<PartitionId, std::string> LocalSite::find_ended(std::span<const PartitionInfo> partitions) {
    std::map<PartitionId, std::string> ended;
    for (const PartitionInfo& partition : partitions) {
        const fs::path directory = directory_of(partition.id);
        if (launcher_in(directory)) continue;
        const std::string last_words = last_lines(directory / last_words_file, 1);
        ended[partition.id] = last_words.empty() ? "its process died" : last_words;
    }
    return ended;
}

void LocalSite::cancel(const PartitionInfo& partition) {
    const auto pid = launcher_in(directory_of(partition.id));
    if (!pid) return;
    const auto first_asked = cancelled_.try_emplace(partition.id, Clock::now()).first->second;
    ::kill(*pid, Clock::now() - first_asked > time_to_leave_ ? SIGKILL : SIGTERM);
    ::kill(*pid, SIGCONT);
}

void LocalSite::clean_up(PartitionId partition) {
    cancelled_.erase(partition);
    remove_tree(directory_of(partition));
}

std::vector<pid_t> local_launchers(const Home& home) {
    std::vector<pid_t> pids;
    for (const fs::path& directory : partition_directories(home)) {
        if (const auto pid = launcher_in(directory)) pids.push_back(*pid);
    }
    return pids;
}

void stop_local_launchers(const Home& home, const Settings& settings) {
    for (const pid_t pid : local_launchers(home)) end_process(pid, SIGTERM, time_to_leave(settings));
}

}  // namespace htcgrid::controller
