#include "gram_adapter/store/grid_jobs.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/upgrade/old_forms.hpp"
#include "libhtcgrid/upgrade/old_rows.hpp"
#include "schemas/migrations.hpp"
#include "schemas/schema9.pb.h"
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
/// plan that is yet to be submitted, the third one that has been, and the second has sent a file of its
/// user's.
void store_as_schema_9(Rig& rig, const schema9::Command& command, const schema9::TaskDetail& node) {
    db::Connection& connection = rig.connection;
    connection.run_script("drop schema public cascade; create schema public");
    for (const char* const migration : std::span{sql::migrations}.first(9)) connection.run_script(migration);
    connection.run_script(R"(
        create table schema_version as select 9 as version, now() as applied_at;
        insert into queue (owner, project, site, mode, cpus, memory, gpus, time_limit_us) values ('ann', '', '', 'vn', 1, 0, 0, 0);
        insert into task_span select 1, i, i, 1, 'waiting', null, 1, 0, 0, 0 from generate_series(1, 450) as i;
        insert into part (job_id, task_index, attempt, due_at, is_spent) values (1, 1, 1, now(), true);
        insert into job (owner, name, fingerprint, queue_id, priority, retries, max_losses, has_details, has_edges,
                         has_children, has_steps, done)
        select 'ann', '', '', 1, 0, 0, 3, i = 1, false, false, i = 1, case i when 1 then 450 else 1 end
        from generate_series(1, 450) as i;
        insert into output_chunk values (1, 3, 1, 3, 0, 'hunter2'), (1, 1, 1, 1, 0, 'out'), (1, 2, 1, 3, 0, 'file');
        insert into attempt (job_id, task_index, number, launcher_id, ended_at, detail)
        values (1, 1, 1, 1, now(), 'it unfolded into 3 tasks'), (1, 1, 2, 1, now(), 'its standard error is in /a b'),
               (1, 1, 3, 1, now(), null);
        insert into attempt (job_id, task_index, number, launcher_id, ended_at, reason, detail)
        values (1, 2, 1, 1, now(), 'could_not_start', $$'/o'brien/run': Permission denied; run 'chmod' on it$$),
               (1, 2, 2, 1, now(), 'could_not_start', $$cannot enter the directory '/a b': No such file$$),
               (1, 2, 3, 1, now(), 'could_not_start', $$there is no program 'x' on the PATH: give its path$$),
               (1, 2, 4, 1, now(), 'could_not_start', $$its input 'a': is odd$$);
        insert into grid_job (key, owner, subject, description) values ('key', 'ann', '', 'hunter2'))");
    connection.run({"old_commands", "insert into job_command select id, $1 from job"},
                   db::bytea(command.SerializeAsString()));
    schema9::Plan plan;
    *plan.add_tasks()->mutable_step() = node.step();
    connection.run({"old_plan", "insert into output_chunk values (1, 1, 1, 3, 0, $1)"},
                   db::bytea(plan.SerializeAsString()));
    schema9::TaskDetail travelling = node;
    travelling.mutable_step()->clear_node();
    travelling.mutable_step()->mutable_staged_files()->add_outputs("file");
    connection.run(
        {"old_details", R"(insert into task_detail select 1, i, case i when 2 then $2 else $1::bytea end
                                      from generate_series(1, 450) as i)"},
        db::bytea(node.SerializeAsString()), db::bytea(travelling.SerializeAsString()));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(upgrades, Rig)

BOOST_AUTO_TEST_CASE(each_job_has_a_token_of_its_own_and_tells_whether_it_has_one_task) {
    const SharedSpec one = store::read_shared_spec(connection, {submit_array(1)});
    const SharedSpec two = store::read_shared_spec(connection, {submit_array(2)});
    BOOST_TEST((one.has_one_task && !two.has_one_task));
    BOOST_TEST((one.token.size() == 32 && one.token != two.token));
}

BOOST_AUTO_TEST_CASE(rows_of_schema_9_are_converted_and_sealed_once) {
    schema9::Command command;
    command.add_arguments("true");
    add_password(*command.mutable_environment());
    schema9::TaskDetail node;
    node.set_line("name");
    node.mutable_step()->set_node(password);
    node.mutable_step()->set_retries(2);
    node.mutable_step()->set_unless_exit(7);
    node.mutable_step()->mutable_shortcut()->add_arguments("work");
    add_password(*node.mutable_step()->mutable_shortcut()->mutable_environment());
    store_as_schema_9(*this, command, node);

    db::Connection upgraded{conninfo};
    db::migrate(upgraded);
    while (upgrade::convert_some_old_rows(upgraded)) {
    }
    BOOST_TEST(number_from(R"(
        select count(*) from (select options || secrets from job_spec union all select spec from task_detail
                              union all select data from output_chunk
                              union all select convert_to(grid_job::text, 'UTF8') from grid_job) as stored (bytes)
        where position('hunter2' in bytes) > 0)") == 0);

    const SharedSpec last = store::read_shared_spec(upgraded, {JobId{450}});
    BOOST_TEST((last.has_one_task && !last.token.empty()));
    BOOST_TEST((last.defaults.command == std::vector<std::string>{"true"} &&
                last.environment.at("PASSWORD") == password));
    BOOST_TEST(!store::read_shared_spec(upgraded, {JobId{1}}).has_one_task);

    const TaskSpec task = store::read_own_spec(upgraded, JobId{1}, 450).value_or(TaskSpec{});
    BOOST_TEST(
        (task.command == std::vector<std::string>{"work"} && task.environment.at("PASSWORD") == password));
    BOOST_TEST(task.wrapper.value_or(Wrapper{}).input == password);
    BOOST_TEST((task.exit_rules.value_or(ExitRules{}).no_retry_on == 7));
    BOOST_TEST(number_from("select count(*) from task_span where retries = 2") == 450);
    BOOST_TEST(number_from("select count(*) from task_detail where name = 'name'") == 450);

    const char* const child_query =
        "select data from output_chunk where task_index = 1 and output_number = 3";
    const auto sealed = upgraded.run({child_query, child_query}).front().next<std::string>();
    const auto child = api::parse_request<JobDescription>(store::open_bytes(sealed, "it"));
    BOOST_TEST((child.tasks.at(0).retries == 2 && child.tasks.at(0).environment.at("PASSWORD") == password));
    BOOST_TEST(number_from("select count(*) from output_chunk where data in ('out', 'file')") == 2);
    BOOST_TEST(store::read_description(upgraded, store::GridJobId{1}) == password);

    BOOST_TEST(number_from("select sum(number) from attempt where submits_child_job") == 1);
    BOOST_TEST(number_from("select sum(number) from attempt where stderr_path = '/a b'") == 2);
    const db::Rows codes = upgraded.run({"codes",
                                         "select string_agg(detail_code || ' ' || convert_from(detail_path, "
                                         "'UTF8'), ', ' order by number) from attempt"});
    BOOST_TEST(codes.front().next<std::string>() == "forbidden_path /o'brien/run, bad_path /a b, bad_path x");
}

BOOST_AUTO_TEST_CASE(a_batch_script_of_schema_9_gets_its_label) {
    schema9::Command command;
    for (const char* const word : {"/bin/sh", "-c", "htcgrid_script=$(mktemp) || exit"})
        command.add_arguments(word);
    BOOST_TEST((upgrade::converted_job(command, {}).defaults.command_label == "a batch script"));
    command.mutable_arguments()->RemoveLast();
    BOOST_TEST(upgrade::converted_job(command, {}).defaults.command_label.value_or("").empty());
}

BOOST_AUTO_TEST_SUITE_END()
