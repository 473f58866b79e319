#include "libhtcgrid/base/host.hpp"

#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

template <class Lookup, class Key>
std::optional<Account> look_up(Lookup lookup, Key key) {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 16384> buffer{};
    if (lookup(key, &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr)
        return std::nullopt;
    return Account{.name = entry.pw_name, .uid = entry.pw_uid, .gid = entry.pw_gid, .home = entry.pw_dir};
}

/// Returns the least limit of a control group and those above it.
std::int64_t memory_limit_of(const fs::path& mount, fs::path group, const char* file, std::int64_t memory) {
    for (;; group = group.parent_path()) {
        const std::string limit = try_read_file(mount / group.relative_path() / file).value_or("");
        memory = std::min(memory, to_integer<std::int64_t>(trim(limit)).value_or(memory));
        if (!group.has_relative_path()) return memory;
    }
}

}  // namespace

Account account_of(uid_t uid) {
    return look_up(::getpwuid_r, uid).value_or(Account{.name = std::to_string(uid), .uid = uid, .home = "/"});
}

std::optional<Account> find_account(const std::string& name) {
    return look_up(::getpwnam_r, name.c_str());
}

std::optional<std::string> environment_variable(const char* name) {
    const char* const value = std::getenv(name);
    return value == nullptr ? std::nullopt : std::optional<std::string>{value};
}

Environment current_environment() {
    Environment environment;
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::size_t equals = text.find('=');
        if (equals > 0 && equals != std::string_view::npos)
            environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return environment;
}

std::string machine_type() {
    utsname system{};
    ::uname(&system);
    return system.machine;
}

std::pair<std::string, std::string> operating_system() {
    utsname system{};
    ::uname(&system);
    return {system.sysname, system.release};
}

Account working_account() {
    Account account = account_of(::geteuid());
    if (::access(account.home.c_str(), F_OK) != 0 && errno == ENOENT) account.home = '/';
    return account;
}

Timestamp time_now() {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::string host_name() {
    utsname system{};
    ::uname(&system);
    return printable(system.nodename);
}

std::vector<int> granted_cpus() {
    cpu_set_t mask{};
    if (::sched_getaffinity(0, sizeof mask, &mask) != 0) return {0};
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
    }
    return cpus;
}

std::int64_t granted_memory(const std::filesystem::path& root) {
    std::int64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    const std::string groups = try_read_file(root / "proc/self/cgroup").value_or("");
    // A line is NUMBER:CONTROLLERS:PATH. Version 2 has one line, with no controllers.
    for (const std::string_view line : split(groups, '\n')) {
        const std::size_t path = line.find(":/");
        if (path == std::string_view::npos) continue;
        const std::string_view controllers = split(line, ':')[1];
        if (controllers.empty())
            memory = memory_limit_of(root / "sys/fs/cgroup", line.substr(path + 1), "memory.max", memory);
        if (std::ranges::count(split(controllers, ','), "memory") > 0)
            memory = memory_limit_of(root / "sys/fs/cgroup/memory", line.substr(path + 1),
                                     "memory.limit_in_bytes", memory);
    }
    return memory;
}

std::int64_t raise_descriptor_limit() {
    // Tasks inherit the limit, and some programs close every possible descriptor as they start.
    constexpr rlim_t enough = 65536;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, enough));
    ::setrlimit(RLIMIT_NOFILE, &limit);
    return static_cast<std::int64_t>(limit.rlim_cur);
}

}  // namespace htcgrid
