#include "server/personal/database_upgrade.hpp"

#include <fcntl.h>

#include <algorithm>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/text.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/postgres_versions.hpp"

namespace htcgrid::server {
namespace {

/// This prints a line for each table, with the number of its rows and a sum of their digests, and one for
/// each sequence.
constexpr const char* summary_script = R"sql(
set time zone 'GMT';
select format($$select %L, count(*),
                       sum(('x' || left(encode(sha256(convert_to(whole_row::text, 'UTF8')), 'hex'), 15))::bit(60)::bigint)
                from %I.%I as whole_row$$, tablename, schemaname, tablename)
from pg_tables where schemaname not in ('pg_catalog', 'information_schema') order by schemaname, tablename
\gexec
select sequencename, last_value from pg_sequences order by 1;
)sql";

/// Nothing has happened since the dump, so the gateway must not take the new cluster for a restored backup.
/// If the old one was such a backup itself, with another stamp than :'stamp', that is still to be noticed.
constexpr const char* continuity_script = R"sql(
select format($$update installation set (origin, data_stamp) = ('', '') where data_stamp in ('', %L)$$, :'stamp')
where to_regclass('installation') is not null
\gexec
analyze;
)sql";

fs::path upgrade_directory(const Home& home) {
    return home.database() / "upgrade";
}

/// The newer version's client programs can talk to both servers.
class DatabaseCopier {
public:
    explicit DatabaseCopier(PostgresInstallation newer) : newer_{std::move(newer)} {}

    void start(const PrivatePostgres& postgres) const {
        if (!postgres.pid()) static_cast<void>(postgres.start());
        const auto answers = [&] {
            return try_program("psql", {"-X", "-d", postgres.shareable_conninfo(), "-c", "select"}).status ==
                   0;
        };
        const auto has_died = [&] { return !postgres.pid() && !answers(); };
        // The pid file appears only a moment after the start.
        poll_until([&] { return postgres.pid().has_value(); }, std::chrono::seconds{10});
        if (!poll_until([&] { return answers() || has_died(); }, std::chrono::minutes{10}) || !answers())
            fail(ErrorKind::unavailable, "PostgreSQL does not start:\n{}", last_lines(postgres.log(), 4));
    }

    void copy(const PrivatePostgres& from, const PrivatePostgres& to, const fs::path& dump) const {
        const TemporaryFile file{dump};
        run_program("pg_dump",
                    {"--format=custom", "--compress=1", "--file", dump, "-d", from.shareable_conninfo()});
        run_program("pg_restore", {"--single-transaction", "-d", to.shareable_conninfo(), dump});
        const std::string before = run_script(from, summary_script);
        const std::string after = run_script(to, summary_script);
        if (before != after) {
            const auto difference =
                static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
            const std::string line = before.substr(before.rfind('\n', difference - 1) + 1);
            fail(ErrorKind::internal, "the copy of {} differs from the original",
                 quote(split(line, '|').front()));
        }
        run_script(to, continuity_script, from.data_stamp());
    }

private:
    [[nodiscard]] CommandResult try_program(const char* name, std::vector<std::string> words,
                                            std::string input = {}) const {
        words.insert(words.begin(), newer_.programs / name);
        return run_command({.words = std::move(words),
                            .environment = service_environment(),
                            .input = std::move(input),
                            .timeout = std::chrono::days{7}});
    }

    // NOLINTNEXTLINE(*-use-nodiscard): some programs print nothing
    std::string run_program(const char* name, std::vector<std::string> words, std::string input = {}) const {
        CommandResult result = try_program(name, std::move(words), std::move(input));
        if (result.status != 0)
            fail(ErrorKind::unavailable, "{} failed: {}", name, summarize_output(result.err));
        return std::move(result.out);
    }

    // NOLINTNEXTLINE(*-use-nodiscard)
    std::string run_script(const PrivatePostgres& postgres, const char* script,
                           const std::string& stamp = {}) const {
        return run_program(
            "psql",
            {"-XAtq", "-v", "ON_ERROR_STOP=1", "-v", "stamp=" + stamp, "-d", postgres.shareable_conninfo()},
            script);
    }

    PostgresInstallation newer_;
};

void copy_to_new_cluster(const Home& home, const PrivatePostgres& old, const PostgresInstallation& newer) {
    const PrivatePostgres draft{home, upgrade_directory(home)};
    const DatabaseCopier copier{newer};
    copier.start(old);
    draft.initialise(newer.major);
    copier.start(draft);
    copier.copy(old, draft, upgrade_directory(home) / "dump");
    draft.stop();
    old.stop();
}

}  // namespace

std::string upgrade_database(const Home& home) {
    const PrivatePostgres old{home};
    const std::optional<int> major = major_of_cluster(postgres_directory(home));
    const PostgresInstallation newer = find_newest_postgres();
    if (!major || *major >= newer.major) {
        return fmt::format(
            "The database has nothing to upgrade to: the newest PostgreSQL here is version {}, in {}.",
            newer.major, printable(newer.programs.native()));
    }
    try {
        copy_to_new_cluster(home, old, newer);
    } catch (const Error& error) {
        old.stop();
        discard_unfinished_upgrade(home);
        throw with_remedy(error, Remedy{"the home is unchanged, and stays with PostgreSQL {}", *major});
    }
    const fs::path kept = home.database() / fmt::format("postgresql-{}", *major);
    remove_tree(kept);
    fs::rename(upgrade_directory(home), next_cluster_directory(home));
    fs::rename(postgres_directory(home), kept);
    fs::rename(next_cluster_directory(home), postgres_directory(home));
    sync_to_disk(open_file(home.database(), O_RDONLY | O_DIRECTORY).get(), home.database());
    return fmt::format(
        "The database has moved from PostgreSQL {} to {}, and every row has been compared. The old one is "
        "kept in {}, which you may delete.",
        *major, newer.major, printable(kept.native()));
}

void discard_unfinished_upgrade(const Home& home) {
    if (fs::exists(upgrade_directory(home))) {
        PrivatePostgres{home, upgrade_directory(home)}.stop();
        // An orphaned initdb may still be writing there, until it finds its files gone.
        poll_until(
            [&] {
                remove_tree(upgrade_directory(home));
                return !fs::exists(upgrade_directory(home));
            },
            std::chrono::minutes{1});
    }
    if (fs::exists(postgres_directory(home) / "data")) remove_tree(next_cluster_directory(home));
}

}  // namespace htcgrid::server
