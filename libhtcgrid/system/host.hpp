// What this process has been given of its machine, and who it is.
#pragma once

#include <sys/types.h>

#include <cstdint>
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

/// A uid that the system cannot name, as in some containers, goes by its number.
[[nodiscard]] Account account_of(uid_t uid);
/// Ours, as a task has it: as at a login, a home that is not there becomes "/".
[[nodiscard]] Account working_account();
[[nodiscard]] std::optional<Account> find_account(const std::string& name);

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();
[[nodiscard]] std::optional<std::string> environment_variable(const char* name);
[[nodiscard]] std::string host_name();
/// Such as x86_64.
[[nodiscard]] std::string machine_type();
/// Its name and its release.
[[nodiscard]] std::pair<std::string, std::string> operating_system();
[[nodiscard]] Timestamp time_now();

/// The CPUs of this process's affinity mask.
[[nodiscard]] std::vector<int> granted_cpus();

/// The entries of CUDA_VISIBLE_DEVICES, or else every NVIDIA device.
[[nodiscard]] std::vector<std::string> granted_gpus();

/// The machine's memory, or the limit of this process's control group if that is less.
[[nodiscard]] std::int64_t granted_memory();

/// Raises the limit on open files as far as allowed, and returns it.
std::int64_t raise_descriptor_limit();

}  // namespace htcgrid
