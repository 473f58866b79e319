#include "libhtcgrid/store/vacuum.hpp"

#include "schemas/server_state.sql.hpp"

namespace htcgrid::store {

std::int64_t vacuum(db::Connection& connection) {
    connection.run_script("vacuum");
    return connection.run(sql::measure_table_space).front().next<std::int64_t>();
}

void checkpoint(db::Connection& connection) {
    connection.run_script("checkpoint");
}

}  // namespace htcgrid::store
