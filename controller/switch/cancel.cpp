#include "controller/switch/cancel.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

namespace htcgrid {
namespace {

namespace fs = std::filesystem;

bool consists_of(std::string_view text, std::string_view letters) {
    return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

std::string variable(const char* name) {
    const char* const value = std::getenv(name);
    return value == nullptr ? "" : value;
}

/// The path without links, if only root can change what it names. Otherwise it is empty.
fs::path controlled_by_root(const fs::path& path) {
    std::error_code error;
    fs::path real = path.is_absolute() ? fs::canonical(path, error) : fs::path{};
    for (fs::path ancestor = real; ancestor.has_relative_path(); ancestor = ancestor.parent_path()) {
        struct stat status{};
        if (::lstat(ancestor.c_str(), &status) != 0 || status.st_uid != 0 || S_ISLNK(status.st_mode))
            return {};
        // In a sticky directory, such as /tmp, nobody else can replace an entry of root's.
        const bool protects_entries = ancestor != real && (status.st_mode & S_ISVTX) != 0;
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !protects_entries) return {};
    }
    return real;
}

std::vector<std::string> safe_environment() {
    std::string search_path = "PATH=";
    std::istringstream directories{variable("PATH")};
    for (std::string directory; std::getline(directories, directory, ':');) {
        const std::string safe = controlled_by_root(directory);
        if (!safe.empty() && safe.find(':') == std::string::npos) search_path += safe + ":";
    }
    std::vector<std::string> environment{search_path + "/usr/bin:/bin"};
    // This file names plugins. Root's other files, such as logs, may hold text that anybody has chosen.
    if (const fs::path file = controlled_by_root(variable("SLURM_CONF")); file.filename() == "slurm.conf")
        environment.push_back("SLURM_CONF=" + file.native());
    if (const fs::path root = controlled_by_root(variable("SGE_ROOT")); !root.empty()) {
        const std::string cell = variable("SGE_CELL").empty() ? "default" : variable("SGE_CELL");
        if (controlled_by_root(root / cell).parent_path() == root)
            environment.insert(environment.end(), {"SGE_ROOT=" + root.native(), "SGE_CELL=" + cell});
    }
    if (const std::string port = variable("SGE_QMASTER_PORT"); consists_of(port, "0123456789"))
        environment.push_back("SGE_QMASTER_PORT=" + port);
    return environment;
}

}  // namespace

bool is_partition_tag(std::string_view name) {
    return name.size() == 15 && name.starts_with("htc") && consists_of(name.substr(3), "0123456789abcdef");
}

const char* cancel_script(std::string_view scheduler) {
    if (scheduler == "slurm") return R"(scancel --name="$1" --user="$2")";
    if (scheduler == "gridengine") return R"(qdel "$1")";
    if (scheduler == "openpbs" || scheduler == "torque")
        return R"(ids=$(qselect -N "$1" -u "$2") && { [ -z "$ids" ] || qdel $ids; })";
    if (scheduler == "htcondor")
        return R"(condor_rm -constraint "JobBatchName == \"$1\" && Owner == \"$2\"")";
    return nullptr;
}

void run_cancel_script(const char* script, const char* tag, const char* user) {
    std::vector<std::string> environment = safe_environment();
    std::vector<char*> entries;
    entries.reserve(environment.size() + 1);
    for (std::string& entry : environment) entries.push_back(entry.data());
    entries.push_back(nullptr);
    if (::chdir("/") != 0) return;
    // The caller cannot signal a process of this user, so the time limit is set here.
    ::execle("/usr/bin/timeout", "timeout", "-s", "KILL", "60", "/bin/sh", "-c", script, "sh", tag, user,
             nullptr, entries.data());
}

}  // namespace htcgrid
