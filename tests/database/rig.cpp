#include "tests/database/rig.hpp"

#include <atomic>
#include <ranges>
#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/submit.hpp"

namespace htcgrid {
namespace {

std::string create_database() {
    const std::string server = environment_variable("HTCGRID_DATABASE").value_or("");
    BOOST_REQUIRE_MESSAGE(!server.empty(), "run this through scripts/test, which starts a PostgreSQL");
    const std::string name = "test_" + random_token();
    db::Connection{server}.run_script(("create database " + name).c_str());
    return server + " dbname=" + name;
}

void ignore(const db::Hint& /*hint*/) {}

}  // namespace

Rig::Rig() : conninfo{create_database()}, database{conninfo, ignore} {
    log::write_to("database_tests.log");
    db::migrate(connection);
    store::put_site(connection, {.name = "test", .scheduler = "test", .node = {64, 1000, Amounts{"gpus=4"}}});
    partition = store::add_partition(connection, "test", {}, {}, "secret");
}

JobId Rig::submit(JobDescription job, const std::string& owner) {
    if (job.command.empty()) job.command = {"true"};
    return store::submit(database, owner, job, {RetryBudgets{}.losses}).id;
}

JobId Rig::submit_array(TaskIndex tasks, const std::string& owner) {
    return submit({.array = {{1, tasks}}}, owner);
}

std::int64_t Rig::act(const Target& target, Action action) {
    return store::act(database, "ann", target, action).tasks;
}

void Rig::lose_launchers(const std::string& condition) {
    connection.run_script(("update launcher set expires_at = 'epoch' where " + condition).c_str());
    store::expire_leases(database);
    for (const store::SilentLauncherRecord& launcher : store::read_silent_launchers(connection))
        store::write_off_launcher(database, launcher.session);
}

JobStatus Rig::status(JobId job) {
    return store::job_status(connection, "ann", job);
}

TaskStatus Rig::task(JobId job, TaskIndex index) {
    return store::task_page(connection, "ann", job, {.from = index, .limit = 1}).tasks.at(0);
}

std::string Rig::states(JobId job) {
    std::string letters;
    for (const TaskStatus& one : store::task_page(connection, "ann", job, {}).tasks) {
        letters += one.state == TaskState::running ? 'R' : name_of(one.state).front();
    }
    return letters;
}

std::int64_t Rig::number_from(const std::string& query) {
    const std::string& text = queries_.emplace_back("select (" + query + ")::bigint");
    const std::string& name = queries_.emplace_back("test" + std::to_string(queries_.size()));
    return connection.run({name.c_str(), text.c_str()}).front().next<std::int64_t>();
}

TestDispatcher::TestDispatcher(const Rig& rig) : database{rig.conninfo, ignore} {}

void TestDispatcher::step(const std::vector<dispatcher::IncomingMessage>& arrivals, const db::Hint& hint) {
    for (auto next = dispatcher_.step(arrivals, hint, now);; next = dispatcher_.step({}, {}, now)) {
        if (dispatcher_.last_failure()) last_failure = dispatcher_.last_failure();
        if (next > now) return;
    }
}

void TestDispatcher::send(dispatcher::ConnectionId connection, const wire::FromDispatcher& message) {
    sent[connection].push_back(message);
}

PlayedLauncher::PlayedLauncher(const Rig& rig, TestDispatcher& test_dispatcher, const ResourceSet& node)
    : test_dispatcher_{&test_dispatcher} {
    hello.set_partition(static_cast<std::int64_t>(rig.partition));
    hello.set_protocol(net::protocol_version);
    hello.set_secret("secret");
    hello.set_token(random_token());
    hello.set_host("node");
    hello.set_cores(node.cores);
    hello.set_memory(node.memory);
    hello.set_amounts(std::string{node.named});
    connect(test_dispatcher);
}

void PlayedLauncher::connect(TestDispatcher& test_dispatcher) {
    static std::atomic<std::int64_t> connections;
    test_dispatcher_ = &test_dispatcher;
    connection_ = dispatcher::ConnectionId{++connections};
    refusal.reset();
    hello.set_session(hello.session() + 1);
    wire::FromLauncher message;
    *message.mutable_hello() = hello;
    for (const AttemptKey& attempt : held) set_id(*message.mutable_hello()->add_held(), attempt);
    test_dispatcher.step({{connection_, message}});
    listen();
}

void PlayedLauncher::listen() {
    for (const wire::FromDispatcher& message : std::exchange(test_dispatcher_->sent[connection_], {})) {
        if (message.has_refusal()) refusal = message.refusal();
        for (const auto& stale : message.welcome().stale()) std::erase(held, key_of(stale));
        for (const auto& assignment : message.orders().run())
            given_.push_back(held.emplace_back(key_of(assignment.attempt())));
        for (const auto& attempt : message.orders().cancel()) to_stop.insert(key_of(attempt));
        for (const auto& attempt : message.orders().recall()) to_stop.insert(key_of(attempt));
    }
}

void PlayedLauncher::report(const wire::Report& report) {
    wire::FromLauncher message;
    *message.mutable_report() = report;
    message.mutable_report()->set_prefetch(prefetch);
    send(message);
}

void PlayedLauncher::send(const wire::FromLauncher& message) {
    test_dispatcher_->step({{connection_, message}});
    listen();
}

AttemptKey PlayedLauncher::with_token(const AttemptKey& attempt) const {
    for (const AttemptKey& given : given_ | std::views::reverse) {
        if (attempt.token != 0) break;
        if (attempt == AttemptKey{given.job, given.index, given.number}) return given;
    }
    return attempt;
}

void PlayedLauncher::start(const AttemptKey& attempt) {
    wire::Report news;
    set_id(*news.add_starts()->mutable_attempt(), with_token(attempt));
    report(news);
}

void PlayedLauncher::finish(AttemptKey attempt, int exit_code, wire::Ending ending) {
    attempt = with_token(attempt);
    wire::Report news;
    wire::Result& result = *news.add_results();
    set_id(*result.mutable_attempt(), attempt);
    result.set_ending(ending);
    result.set_exit_code(exit_code);
    std::erase(held, attempt);
    report(news);
}

void PlayedLauncher::give_back(AttemptKey attempt) {
    attempt = with_token(attempt);
    wire::Report news;
    set_id(*news.add_returned(), attempt);
    std::erase(held, attempt);
    report(news);
}

std::vector<AttemptKey> PlayedLauncher::work(const std::function<int(const AttemptKey&)>& exit_code) {
    std::vector<AttemptKey> finished;
    for (report({}); !held.empty();) {
        const AttemptKey attempt = finished.emplace_back(held.front());
        finish(attempt, exit_code ? exit_code(attempt) : 0);
    }
    return finished;
}

}  // namespace htcgrid
