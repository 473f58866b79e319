// This process's account and environment, and the machine's resources that it may use.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

struct Account {
    std::string name;
    uid_t uid = 0;
    gid_t gid = 0;
    std::string home;
};

/// If the uid has no name, as in some containers, its number serves as the name.
[[nodiscard]] Account account_of(uid_t uid);
/// This process's account, as a task sees it. As at a login, a missing home directory becomes "/".
[[nodiscard]] Account working_account();
[[nodiscard]] std::optional<Account> find_account(const std::string& name);

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();
[[nodiscard]] std::optional<std::string> environment_variable(const char* name);
[[nodiscard]] std::string host_name();
/// The architecture, such as x86_64.
[[nodiscard]] std::string machine_type();
/// The operating system's name and release.
[[nodiscard]] std::pair<std::string, std::string> operating_system();
[[nodiscard]] Timestamp time_now();

/// The CPUs of this process's affinity mask.
[[nodiscard]] std::vector<int> granted_cpus();

/// The machine's memory, or the limit of this process's control group if that is less. Control groups of both
/// versions are read, under that root directory.
[[nodiscard]] std::int64_t granted_memory(const std::filesystem::path& root = "/");

/// Raises the limit on open files as far as allowed, and returns it.
std::int64_t raise_descriptor_limit();

}  // namespace htcgrid
