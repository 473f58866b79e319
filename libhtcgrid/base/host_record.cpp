#include "libhtcgrid/base/host_record.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

/// A gateway renews its leases all the time, so its PostgreSQL writes a checkpoint every few minutes. The
/// hour leaves room for clocks that differ.
bool may_database_run(const Home& home) {
    const fs::path data = postgres_directory(home) / "data";
    std::error_code error;
    if (!fs::exists(data / "postmaster.pid", error)) return false;
    const auto written = fs::last_write_time(data / "global/pg_control", error);
    return !error && fs::file_time_type::clock::now() - written < std::chrono::hours{1};
}

/// A gateway too old to write a host record has left only its host's name in its lock file. PostgreSQL's
/// files show whether it has stopped since, even where its lock cannot be seen.
std::optional<std::string> host_without_record(const Home& home) {
    const std::string name = printable(try_read_file(home.supervisor_lock()).value_or(""));
    if (name.empty() || name == host_name()) return std::nullopt;
    return is_gateway_lock_held(home) || may_database_run(home) ? std::optional{name} : std::nullopt;
}

}  // namespace

HostIdentity HostIdentity::of_this_process() {
    // A command reads its identity several times, and only the host's name can change while it runs.
    static const std::string boot{trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or(""))};
    std::error_code ignored;
    static const std::string processes = fs::read_symlink("/proc/self/ns/pid", ignored);
    return {.name = host_name(), .boot_id = boot, .pid_namespace = processes};
}

std::string HostIdentity::text() const {
    return fmt::format("{}\n{}\n{}\n", name, boot_id, pid_namespace);
}

std::optional<HostRecord> read_host_record(const Home& home) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{host_record_directory(home), ignored}) {
        // NFS keeps a deleted file under a name with a dot, for as long as it is open.
        if (entry.path().filename().native().starts_with('.')) continue;
        const auto text = try_read_file(entry);
        if (!text) continue;
        std::vector<std::string_view> lines = split(*text, '\n');
        lines.resize(3);
        const std::string name = lines[0].empty() ? "an unknown host" : printable(lines[0]);
        return HostRecord{entry, {name, std::string{lines[1]}, std::string{lines[2]}}};
    }
    return std::nullopt;
}

bool is_gateway_lock_held(const Home& home) {
    return RoleLock::holder(home.supervisor_lock()) || RoleLock::holder(home.server_lock());
}

std::optional<std::string> other_host(const Home& home) {
    const auto record = read_host_record(home);
    if (!record) return host_without_record(home);
    const HostIdentity self = HostIdentity::of_this_process();
    if (record->host.name != self.name) return record->host.name;
    // No lock outlives a reboot.
    if (record->host.boot_id != self.boot_id && is_gateway_lock_held(home))
        return "another host named " + self.name;
    return std::nullopt;
}

void fail_on_other_host(const Home& home, const std::string& host) {
    fail(ErrorKind::unavailable,
         "the gateway in {} runs on {}: do this there, or move it here with 'htcgrid down' and 'htcgrid up'",
         quote(home.root().native()), host);
}

void fail_on_silent_host(const Home& home, const std::string& host) {
    fail(ErrorKind::unavailable, "the gateway in {} runs on {}, which shows no sign of life",
         quote(home.root().native()), host, Remedy{"if that host is gone, run 'htcgrid up --take-over'"});
}

void refresh_directory(const fs::path& directory) {
    std::error_code ignored;
    const fs::directory_iterator opened{directory, ignored};
}

}  // namespace htcgrid
