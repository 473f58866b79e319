#include "libhtcgrid/store/database_facts.hpp"

#include "schemas/migrations.hpp"
#include "schemas/server_state.sql.hpp"
#include "schemas/service.sql.hpp"

namespace htcgrid::store {

doctor::DatabaseFacts describe_database(db::Connection& connection) {
    doctor::DatabaseFacts facts{.own_schema = std::size(sql::migrations)};
    bool has_tables = false;
    connection.run(sql::describe_server)
        .front()
        .read(facts.major, facts.has_fsync, facts.has_autovacuum, facts.max_connections,
              facts.may_create_tables, has_tables);
    if (has_tables) connection.run(sql::read_schema_version).front().read(facts.schema);
    return facts;
}

bool has_leader(db::Connection& connection, const std::string& role) {
    return connection.run(sql::has_leader, role).front().next<bool>();
}

}  // namespace htcgrid::store
