#include "server/personal/postgres_versions.hpp"

#include <algorithm>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::server {
namespace {

constexpr int oldest_major = 15;
constexpr int highest_major = 45;

bool has_postgres(const fs::path& directory) {
    return ::access((directory / "postgres").c_str(), X_OK) == 0 &&
           ::access((directory / "initdb").c_str(), X_OK) == 0;
}

/// It prints text such as "postgres (PostgreSQL) 15.18 (Debian 15.18-0)".
int ask_for_major(const fs::path& directory) {
    const std::string text =
        run_command({.words = {directory / "postgres", "--version"}, .environment = service_environment()})
            .out;
    const std::string_view rest =
        std::string_view{text}.substr(std::min(text.find_first_of("123456789"), text.size()));
    return to_integer<int>(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0);
}

/// The tables are compressed with LZ4, which some builds lack. The server checks this option before all else.
bool has_lz4(const fs::path& directory) {
    const CommandResult result = run_command({.words = {directory / "postgres", "-C", "port", "-D",
                                                        "/dev/null", "-c", "default_toast_compression=lz4"},
                                              .environment = service_environment()});
    return result.err.find("default_toast_compression") == std::string::npos;
}

/// Visits the installations in the order of preference, until `is_wanted` returns true for one.
std::optional<PostgresInstallation> search_installations(
    const std::function<bool(const PostgresInstallation&)>& is_wanted) {
    std::error_code ignored;
    const fs::path own_programs = fs::read_symlink("/proc/self/exe", ignored).parent_path();
    for (const std::string& start : {(own_programs.parent_path() / "lib/postgresql/").native(),
                                     std::string{"/usr/lib/postgresql/"}, std::string{"/usr/pgsql-"}}) {
        for (int major = highest_major; major > 9; --major) {
            PostgresInstallation found{major, fmt::format("{}{}/bin", start, major)};
            if (has_postgres(found.programs) && is_wanted(found)) return found;
        }
    }
    const std::string path = own_programs.native() + ":" + environment_variable("PATH").value_or("/usr/bin");
    for (const std::string_view directory : split(path, ':')) {
        if (!directory.starts_with('/') || !has_postgres(directory)) continue;
        PostgresInstallation found{ask_for_major(directory), directory};
        if ((found.major < oldest_major || has_lz4(directory)) && is_wanted(found)) return found;
    }
    return std::nullopt;
}

std::optional<PostgresInstallation> newest_installation() {
    std::optional<PostgresInstallation> newest;
    static_cast<void>(search_installations([&](const PostgresInstallation& found) {
        if (!newest || found.major > newest->major) newest = found;
        return false;
    }));
    return newest;
}

[[noreturn]] void fail_on_missing_postgres(std::optional<int> major) {
    const auto newest = newest_installation();
    if (major) {
        fail(ErrorKind::unavailable,
             "this home's database was written by PostgreSQL {0}, and only that version can read it. {1}"
             "Put the programs of version {0} on the PATH, with support for LZ4, as in htcgrid's archive{2}",
             *major, newest ? fmt::format("This machine has version {}. ", newest->major) : "",
             newest && newest->major > *major
                 ? ". 'htcgrid up --upgrade-database' then moves it to the newer one"
                 : "");
    }
    fail(ErrorKind::unavailable,
         "{}: install version {} or later, with support for LZ4, on Debian with 'sudo apt install "
         "postgresql', or use htcgrid's "
         "archive, which has it",
         newest
             ? fmt::format("PostgreSQL {} in {} is too old", newest->major, quote(newest->programs.native()))
             : "PostgreSQL is not installed",
         oldest_major);
}

}  // namespace

std::optional<int> major_of_cluster(const fs::path& cluster) {
    return to_integer<int>(trim(try_read_file(cluster / "data/PG_VERSION").value_or("")));
}

PostgresInstallation find_postgres(std::optional<int> major) {
    const auto found = search_installations([&](const PostgresInstallation& one) {
        return major ? one.major == *major : one.major >= oldest_major;
    });
    if (!found) fail_on_missing_postgres(major);
    return *found;
}

PostgresInstallation find_newest_postgres() {
    const auto newest = newest_installation();
    if (!newest || newest->major < oldest_major) fail_on_missing_postgres(std::nullopt);
    return *newest;
}

}  // namespace htcgrid::server
