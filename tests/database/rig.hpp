// The real store and dispatcher on a real PostgreSQL, with launchers that the test plays itself.
#pragma once

#include <deque>
#include <memory>

#include "launcher/dispatcher/dispatcher.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/purge.hpp"
#include "libhtcgrid/store/status.hpp"
#include "tests/support.hpp"

namespace htcgrid {

/// A database of its own, on the server in $HTCGRID_DATABASE.
class Rig {
public:
    Rig();

    JobId submit(JobDescription job, const std::string& owner = "ann");
    JobId submit_array(TaskIndex tasks, const std::string& owner = "ann");
    std::int64_t act(const Target& target, Action action);
    /// As when those launchers have been silent for their leases, and then for the time offline_limit.
    void lose_launchers(const std::string& condition = "true");
    [[nodiscard]] JobStatus status(JobId job);
    [[nodiscard]] TaskStatus task(JobId job, TaskIndex index);
    /// A letter a task: held, waiting, ready, Running, done, failed, cancelled.
    [[nodiscard]] std::string states(JobId job);
    [[nodiscard]] std::int64_t number_from(const std::string& query);

    std::string conninfo;
    store::Database database;
    db::Connection& connection = database.connection();
    PartitionId partition{};

private:
    std::deque<std::string> queries_;
};

/// A dispatcher with a connection of its own, and a clock that the test moves.
class TestDispatcher final : public dispatcher::MessageSender {
public:
    explicit TestDispatcher(const Rig& rig);

    void step(const std::vector<dispatcher::IncomingMessage>& arrivals = {},
              const db::Hint& hint = db::Hint::everything());
    void send(dispatcher::ConnectionId connection, const wire::FromDispatcher& message) override;
    void close(dispatcher::ConnectionId connection) override { closed.insert(connection); }

    Settings settings;
    Clock::time_point now = Clock::now();
    std::map<dispatcher::ConnectionId, std::deque<wire::FromDispatcher>> sent;
    std::set<dispatcher::ConnectionId> closed;
    std::optional<Error> last_failure;
    store::Database database;

private:
    dispatcher::Dispatcher dispatcher_{database, settings, *this};
};

class PlayedLauncher {
public:
    PlayedLauncher(const Rig& rig, TestDispatcher& test_dispatcher, const ResourceSet& node);

    /// Opens a new connection, saying that it holds what is in `held`.
    void connect(TestDispatcher& test_dispatcher);
    /// Takes in what the dispatcher has sent.
    void listen();
    void send(const wire::FromLauncher& message);
    void report(const wire::Report& report);
    // For these, an attempt without a token stands for the one that it holds, or has held, with those
    // numbers.
    void start(const AttemptKey& attempt);
    void finish(AttemptKey attempt, int exit_code = 0, wire::Ending ending = wire::EXITED);
    void give_back(AttemptKey attempt);
    /// Finishes tasks one by one while it gets any, and returns them in that order.
    std::vector<AttemptKey> work(const std::function<int(const AttemptKey&)>& exit_code = {});
    [[nodiscard]] bool is_cut_off() const { return test_dispatcher_->closed.contains(connection_); }

    wire::Hello hello;
    std::deque<AttemptKey> held;
    std::set<AttemptKey> to_stop;
    std::optional<wire::Refusal> refusal;
    int prefetch = 0;

private:
    [[nodiscard]] AttemptKey with_token(const AttemptKey& attempt) const;

    std::vector<AttemptKey> given_;
    TestDispatcher* test_dispatcher_;
    dispatcher::ConnectionId connection_{};
};

}  // namespace htcgrid
