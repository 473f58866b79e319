#include "libhtcgrid/store/sealing.hpp"

#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/grid_jobs.hpp"
#include "libhtcgrid/store/old_rows.hpp"
#include "schemas/migrations.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;

namespace {

constexpr const char* password = "hunter2";

void add_password(google::protobuf::RepeatedPtrField<wire::Variable>& variables) {
    wire::Variable& variable = *variables.Add();
    variable.set_name("PASSWORD");
    variable.set_value(password);
}

/// 450 jobs, which is more than are sealed at once. The first has 450 nodes, of which the first has written a
/// plan and the second has sent a file of its user's.
void store_as_schema_9(Rig& rig, const wire::Command& command, const wire::TaskDetail& node) {
    db::Connection& connection = rig.connection;
    connection.run_script("drop schema public cascade; create schema public");
    for (const char* const migration : std::span{sql::migrations}.first(9)) connection.run_script(migration);
    connection.run_script(R"(
        create table schema_version as select 9 as version, now() as applied_at;
        insert into job (owner, name, fingerprint, queue_id, priority, retries, max_losses, has_details, has_edges,
                         has_children, has_steps, done)
        select 'ann', '', '', 1, 0, 0, 3, i = 1, false, false, i = 1, case i when 1 then 450 else 1 end
        from generate_series(1, 450) as i;
        insert into output_chunk values (1, 1, 1, 3, 0, 'hunter2'), (1, 1, 1, 1, 0, 'out'), (1, 2, 1, 3, 0, 'file');
        insert into grid_job (key, owner, subject, description) values ('key', 'ann', '', 'hunter2'))");
    connection.run({"old_commands", "insert into job_command select id, $1 from job"},
                   db::bytea(command.SerializeAsString()));
    wire::TaskDetail travelling = node;
    travelling.mutable_step()->mutable_staged_files()->add_outputs("file");
    connection.run(
        {"old_details", R"(insert into task_detail select 1, i, case i when 2 then $2 else $1::bytea end
                                      from generate_series(1, 450) as i)"},
        db::bytea(node.SerializeAsString()), db::bytea(travelling.SerializeAsString()));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sealing, Rig)

BOOST_AUTO_TEST_CASE(each_job_has_a_token_of_its_own_and_tells_whether_it_has_one_task) {
    const wire::Command one = store::read_command(connection, submit_array(1));
    const wire::Command two = store::read_command(connection, submit_array(2));
    BOOST_TEST((one.has_one_task() && !two.has_one_task()));
    BOOST_TEST((one.token().size() == 32 && one.token() != two.token()));
}

BOOST_AUTO_TEST_CASE(rows_of_schema_9_are_sealed_once_and_open_as_they_were) {
    wire::Command command;
    command.add_arguments("true");
    add_password(*command.mutable_environment());
    wire::TaskDetail node;
    node.set_line("name");
    node.mutable_step()->set_node(password);
    node.mutable_step()->set_retries(2);
    add_password(*node.mutable_step()->mutable_shortcut()->mutable_environment());
    store_as_schema_9(*this, command, node);

    db::Connection upgraded{conninfo};
    db::migrate(upgraded);
    while (store::seal_some_old_rows(upgraded)) {
    }
    BOOST_TEST(number_from(R"(
        select count(*) from (select command from job_command union all select detail from task_detail
                              union all select data from output_chunk
                              union all select convert_to(grid_job::text, 'UTF8') from grid_job) as stored (bytes)
        where position('hunter2' in bytes) > 0)") == 0);

    wire::Command opened = store::read_command(upgraded, JobId{450});
    BOOST_TEST((opened.has_one_task() && !opened.token().empty()));
    BOOST_TEST(!store::read_command(upgraded, JobId{1}).has_one_task());
    opened.clear_has_one_task();
    opened.clear_token();
    BOOST_TEST(opened.SerializeAsString() == command.SerializeAsString());
    const auto bytes_from = [&](const char* query) {
        return upgraded.run({query, query}).front().next<std::string>();
    };
    wire::TaskDetail detail;
    detail.ParseFromString(
        store::opened_detail(bytes_from("select detail from task_detail where task_index = 450")));
    BOOST_TEST(detail.SerializeAsString() == node.SerializeAsString());
    const std::string plan =
        bytes_from("select data from output_chunk where task_index = 1 and output_number = 3");
    BOOST_TEST(store::open_bytes(plan, "it") == password);
    BOOST_TEST(number_from("select count(*) from output_chunk where data in ('out', 'file')") == 2);
    BOOST_TEST(store::read_description(upgraded, store::GridJobId{1}) == password);
}

BOOST_AUTO_TEST_SUITE_END()
