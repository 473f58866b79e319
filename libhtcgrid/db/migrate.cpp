#include "libhtcgrid/db/migrate.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "schemas/migrations.hpp"
#include "schemas/service.sql.hpp"

namespace htcgrid::db {

void migrate(Connection& connection) {
    const std::span migrations{sql::migrations};
    connection.transact([&] {
        // Services that start together take turns.
        connection.run_script(R"(
            select pg_advisory_xact_lock(hashtext('htcgrid schema'));
            create table if not exists schema_version (
                version integer primary key, applied_at timestamptz not null default now()))");
        auto version = connection.run(sql::read_schema_version).front().next<std::size_t>();
        if (version > migrations.size()) {
            fail(ErrorKind::conflict,
                 "the task database has schema version {}, and this htcgrid knows only up to {}: a newer "
                 "release has used it, so upgrade htcgrid. Nothing was changed",
                 version, migrations.size());
        }
        for (const char* const migration : migrations.subspan(version)) {
            connection.run_script(migration);
            connection.run(sql::add_schema_version, ++version);
        }
        connection.run(sql::forget_foreign_transactions);
    });
}

}  // namespace htcgrid::db
