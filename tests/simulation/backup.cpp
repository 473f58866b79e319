#include "tests/simulation/backup.hpp"

#include <array>
#include <ranges>

#include <fmt/format.h>

namespace htcgrid::simulation {
namespace {

/// Each table comes after those that it refers to.
constexpr std::array tables{"site",    "partition",  "launcher", "usage",        "submit_backoff",
                            "queue",   "job",        "job_spec", "task_span",    "claim",
                            "attempt", "dependency", "event",    "output_chunk", "job_record"};

}  // namespace

void empty_tables(db::Connection& connection) {
    std::string script;
    for (const char* const table : tables | std::views::reverse)
        script += fmt::format("delete from {};", table);
    connection.run_script(script.c_str());
}

void take_backup(db::Connection& connection) {
    std::string script = R"(
        create table if not exists backup (name text, rows jsonb);
        delete from backup;
        insert into backup values ('next job', to_jsonb(nextval(pg_get_serial_sequence('job', 'id'))));)";
    for (const char* const table : tables)
        script += fmt::format("insert into backup select '{0}', jsonb_agg({0}) from {0};", table);
    connection.run_script(script.c_str());
}

void restore_backup(db::Connection& connection) {
    empty_tables(connection);
    std::string script = R"(
        select setval(pg_get_serial_sequence('job', 'id'), rows::bigint) from backup where name = 'next job';)";
    for (const char* const table : tables) {
        // A generated column cannot be given a value.
        script += fmt::format(R"(
            do $$ begin execute (
                select format('insert into {0} (%1$s) overriding system value select %1$s
                               from jsonb_populate_recordset(null::{0}, (select rows from backup where name = ''{0}''))',
                              string_agg(quote_ident(attname), ', '))
                from pg_attribute
                where attrelid = '{0}'::regclass and attnum > 0 and not attisdropped and attgenerated = '');
            end $$;)",
                              table);
    }
    connection.run_script(script.c_str());
}

}  // namespace htcgrid::simulation
