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

std::vector<std::string> nvidia_devices() {
    std::vector<std::string> devices;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{"/dev", ignored}) {
        const std::string name = entry.path().filename();
        // CUDA numbers the devices that it can see from 0, whatever their files are called.
        if (name.starts_with("nvidia") && to_integer<unsigned>(name.substr(6))) {
            devices.push_back(std::to_string(devices.size()));
        }
    }
    return devices;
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

std::vector<std::string> granted_devices() {
    const auto visible = environment_variable("CUDA_VISIBLE_DEVICES");
    if (!visible) return nvidia_devices();
    std::vector<std::string> devices;
    for (const std::string_view entry : split(*visible, ',')) {
        // CUDA stops at the first entry that is no device. "-1" and "NoDevFiles" are used to mean none.
        const std::string_view name = trim(entry);
        if (!to_integer<unsigned>(name) && !name.starts_with("GPU-") && !name.starts_with("MIG-")) break;
        devices.push_back(printable(name));
    }
    return devices;
}

std::vector<std::string> choose_devices(int count) {
    std::vector<std::string> devices = granted_devices();
    if (!devices.empty() && std::ssize(devices) < count)
        refuse("this process may use only {}, not {}", count_of(std::ssize(devices), "GPU"), count);
    while (std::ssize(devices) < count) devices.push_back(std::to_string(devices.size()));
    devices.resize(count);
    return devices;
}

std::int64_t granted_memory() {
    std::int64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    const std::string groups = try_read_file("/proc/self/cgroup").value_or("");
    for (const std::string_view line : split(groups, '\n')) {
        if (!line.starts_with("0::/")) continue;
        for (fs::path group = line.substr(3);; group = group.parent_path()) {
            const auto limit = try_read_file("/sys/fs/cgroup" + (group / "memory.max").native()).value_or("");
            memory = std::min(memory, to_integer<std::int64_t>(trim(limit)).value_or(memory));
            if (!group.has_relative_path()) break;
        }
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
