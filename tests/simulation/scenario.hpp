// The run of one seed: users submit jobs while faults are injected, then the faults stop, and every job has
// to end correctly. In a third of the seeds only the services have faults, and then no task may be lost.
#pragma once

#include "tests/simulation/cluster.hpp"

namespace htcgrid::simulation {

/// Faults that the product does not promise to survive. They show that the checks can fail.
struct UnsupportedFaults {
    bool late_signals = false;       ///< A launcher is signalled seconds after its tasks, with no warning.
    bool unnoticed_restore = false;  ///< The services do not look for a restore.
};

class Scenario {
public:
    Scenario(unsigned seed, store::Database& database, bool is_traced, UnsupportedFaults unsupported);

    /// Runs the scenario to its end. Throws BrokenPromise if a check fails.
    void run();
    /// The database calls this after each commit. It throws to simulate a commit whose outcome is unknown.
    void on_hint(const db::Hint& hint);

    [[nodiscard]] std::size_t runs() const { return checker_.runs(); }
    [[nodiscard]] int faults() const { return faults_; }

private:
    /// Runs a service's work, and returns whether it succeeded. Only an injected database fault may make it
    /// fail.
    bool try_service_work(const std::function<void()>& work);
    void check_expected_failure(const Error& error);
    void run_controller();

    [[nodiscard]] JobDescription random_job(int serial);
    void submit(const JobDescription& job);
    void request_action(JobId job, Action action);

    void inject_fault();
    void inject_service_fault();
    void inject_node_fault(Node& node);
    void set_database_down(bool is_down);
    void back_up_and_restore();
    /// Checks the installation as a starting service does. A changed `data_stamp` reveals a restore.
    void check_installation(const std::string& data_stamp);

    World world_;
    UnsupportedFaults unsupported_;
    bool has_reliable_nodes_ = world_.one_in(3);
    /// Slow tasks outlast a lease and the offline limit.
    bool has_slow_tasks_ = !has_reliable_nodes_ && world_.one_in(12);
    bool has_restore_ = !has_reliable_nodes_ && world_.one_in(8);
    Settings settings_;
    PromiseChecker checker_{world_, settings_.max_losses};
    std::deque<DispatcherProcess> dispatchers_;
    Cluster cluster_;
    int pending_requests_ = 0;
    int faults_ = 0;
    bool is_database_down_ = false;
    bool loses_next_answer_ = false;
    bool has_lost_answer_ = false;
    bool is_over_ = false;
};

}  // namespace htcgrid::simulation
