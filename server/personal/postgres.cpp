#include "server/personal/postgres.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/text.hpp"
#include "server/personal/postgres_versions.hpp"

namespace htcgrid::server {
namespace {

constexpr const char* inherited_directory = "/proc/self/fd/3";
constexpr const char* inherited_stamp_file = "inherited-stamp";
constexpr std::string_view socket_name = ".s.PGSQL.5432";

std::optional<Account> account_for_postgres() {
    if (::geteuid() != 0) return std::nullopt;
    for (const char* name : {"postgres", "nobody"}) {
        if (auto account = find_account(name)) return account;
    }
    refuse("PostgreSQL will not run as root, and there is no account 'postgres' or 'nobody'",
           Remedy{"add one"});
}

/// A takeover or an upgrade may have been cut short between its last two renames.
fs::path settled_cluster_directory(const Home& home) {
    fs::path directory = postgres_directory(home);
    // This fails, as it must, while there is a directory with data.
    static_cast<void>(::rename(next_cluster_directory(home).c_str(), directory.c_str()));
    return directory;
}

fs::path make_cluster_directory(fs::path directory, const std::optional<Account>& account) {
    if (::mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST)
        fail_on_file("create the directory", directory);
    if (account && ::lchown(directory.c_str(), account->uid, account->gid) != 0)
        fail_on_file("hand over", directory);
    return directory;
}

/// Root may have unpacked our archive in its own home, where PostgreSQL's account cannot follow.
void check_open_to_all(const fs::path& program) {
    for (fs::path ancestor = program; ancestor.has_relative_path(); ancestor = ancestor.parent_path()) {
        if ((fs::status(ancestor).permissions() & fs::perms::others_exec) != fs::perms::none) continue;
        refuse("PostgreSQL will not run as root, and others may not enter {}", quote(ancestor.native()),
               Remedy{"move htcgrid, as to /opt"});
    }
}

fs::path program_of(const PostgresInstallation& installation, const char* name) {
    fs::path program = installation.programs / name;
    if (::geteuid() == 0) check_open_to_all(fs::canonical(program));
    return program;
}

std::string conninfo_for(const fs::path& directory) {
    const std::string escaped = replace_all(replace_all(directory.native(), "\\", "\\\\"), "'", "\\'");
    return fmt::format("host='{}' port=5432 user=htcgrid dbname=postgres", escaped);
}

}  // namespace

fs::path postgres_program(const Home& home) {
    return program_of(find_postgres(major_of_cluster(postgres_directory(home))), "postgres");
}

fs::path next_cluster_directory(const Home& home) {
    return home.database() / "next-cluster";
}

PrivatePostgres::PrivatePostgres(const Home& home) : PrivatePostgres{home, settled_cluster_directory(home)} {}

PrivatePostgres::PrivatePostgres(const Home& home, const fs::path& directory)
    : account_{account_for_postgres()},
      directory_{make_cluster_directory(directory, account_)},
      log_{home.logs() / "postgres.log"},
      handle_{directory_} {
    struct stat status{};
    ::stat(handle_.short_path().c_str(), &status);
    cluster_name_ = fmt::format("cluster_name=htcgrid-{}-{}", status.st_dev, status.st_ino);
}

std::string PrivatePostgres::conninfo() const {
    return conninfo_for(handle_.short_path());
}

/// PostgreSQL never rewrites PG_VERSION, and no copy can keep its change time, not even one made over it.
std::string PrivatePostgres::data_stamp() const {
    std::string stamp = file_stamp(handle_.short_path() / "data/PG_VERSION");
    const std::string inherited = try_read_file(handle_.short_path() / inherited_stamp_file).value_or("");
    return inherited.starts_with(stamp) ? inherited.substr(stamp.size()) : stamp;
}

/// The file starts with the copy's own stamp, so that it says nothing about any further copy.
void PrivatePostgres::inherit_stamp(const std::string& stamp) const {
    replace_file(handle_.short_path() / inherited_stamp_file,
                 file_stamp(handle_.short_path() / "data/PG_VERSION") + stamp);
}

std::string PrivatePostgres::shareable_conninfo() const {
    constexpr std::size_t longest_socket_path = 107;
    const bool is_list = directory_.native().find(',') != std::string::npos;
    if ((directory_ / socket_name).native().size() <= longest_socket_path && !is_list)
        return conninfo_for(directory_);
    const fs::path links = fmt::format("/tmp/htcgrid-{}", ::geteuid());
    make_private_directory(links);
    const fs::path link = links / sha256(directory_.native()).substr(0, 16);
    if (::symlink(directory_.c_str(), link.c_str()) != 0 && errno != EEXIST) fail_on_file("create", link);
    return conninfo_for(link);
}

pid_t PrivatePostgres::launch(const fs::path& path, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), path);
    const Fd directory = open_file(handle_.short_path(), O_RDONLY | O_DIRECTORY);
    return start_process({.program = path,
                          .arguments = std::move(arguments),
                          .environment = service_environment(),
                          .log = log_,
                          .pass_fds = {directory.get()},
                          .account = account_});
}

void PrivatePostgres::initialise(std::optional<int> major) const {
    if (fs::exists(directory_ / "data")) {
        static_cast<void>(find_postgres(major_of_cluster(directory_)));
        return;
    }
    for (const auto& leftover : fs::directory_iterator{directory_}) remove_tree(leftover);
    const std::string draft = "draft-" + random_token().substr(0, 8);
    const pid_t initdb = launch(
        program_of(find_postgres(major), "initdb"),
        {"--pgdata", fmt::format("{}/{}", inherited_directory, draft), "--username=htcgrid",
         "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C", "--no-instructions"});
    if (wait_for_exit(initdb) != 0) {
        fail(ErrorKind::unavailable, "PostgreSQL could not create its database:\n{}", last_lines(log_, 5));
    }
    // Autovacuum would otherwise visit template1, which initdb has used, as often as our own database.
    ::unlink((directory_ / draft / "pg_stat/pgstat.stat").c_str());
    fs::rename(directory_ / draft, directory_ / "data");
    ::fsync(open_file(directory_, O_RDONLY | O_DIRECTORY).get());
}

pid_t PrivatePostgres::start() const {
    // PostgreSQL takes a zombie, or another process that now has its old pid, for a running copy of itself.
    if (const auto recorded = recorded_pid(); recorded && process_status(*recorded) && !pid()) {
        ::unlink((handle_.short_path() / "data/postmaster.pid").c_str());
        ::unlink((handle_.short_path() / socket_name).concat(".lock").c_str());
    }
    std::vector<std::string> arguments{"-D", fmt::format("{}/data", inherited_directory), "-k",
                                       inherited_directory};
    // The last three let an idle database sleep. Commits write the log themselves, so none waits for them.
    for (const char* setting : {cluster_name_.c_str(), "listen_addresses=", "fsync=on",
                                "synchronous_commit=on", "log_checkpoints=off", "autovacuum_naptime=15s",
                                "wal_writer_delay=1s", "bgwriter_delay=2s", "bgwriter_lru_maxpages=1000"}) {
        arguments.insert(arguments.end(), {"-c", setting});
    }
    return launch(program_of(find_postgres(major_of_cluster(handle_.short_path())), "postgres"),
                  std::move(arguments));
}

std::optional<pid_t> PrivatePostgres::recorded_pid() const {
    const std::string record = try_read_file(handle_.short_path() / "data/postmaster.pid").value_or("");
    return to_integer<pid_t>(split(record, '\n').front());
}

std::optional<pid_t> PrivatePostgres::pid() const {
    const auto recorded = recorded_pid();
    return recorded && runs_as(*recorded) ? recorded : std::nullopt;
}

void PrivatePostgres::stop() const {
    if (const auto process = pid()) end_process(*process, postgres_fast_shutdown, std::chrono::minutes{1});
}

bool PrivatePostgres::runs_as(pid_t process) const {
    const std::string command = try_read_file(fmt::format("/proc/{}/cmdline", process)).value_or("");
    const std::string name = cluster_name_.substr(cluster_name_.find('=') + 1);
    return command.find(cluster_name_ + '\0') != std::string::npos ||
           command.starts_with("postgres: " + name + ":");
}

}  // namespace htcgrid::server
