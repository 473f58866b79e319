// One seed: users submit while faults strike, then the faults stop, and everything has to come right.
// In a third of the seeds only the services suffer, and then no task may be lost.
#pragma once

#include "tests/simulation/cluster.hpp"

namespace htcgrid::simulation {

/// Faults that the product does not promise to survive. They show that the checks can fail.
struct Flaws {
    bool late_signals = false;       ///< A launcher is signalled seconds after its tasks, with no warning.
    bool unnoticed_restore = false;  ///< The services do not look for a restore.
};

class Story {
public:
    Story(unsigned seed, store::Database& database, bool is_traced, Flaws flaws);

    /// Throws BrokenPromise.
    void play();
    /// To be called after each commit. It throws if the commit's outcome is to be unknown.
    void hear(const db::Hint& hint);

    [[nodiscard]] std::size_t runs() const { return truth_.runs(); }
    [[nodiscard]] int faults() const { return faults_; }

private:
    /// A service's work, which may fail only while a fault is upon the database.
    bool attempt(const std::function<void()>& work);
    void judge(const Error& error);
    void control();

    [[nodiscard]] JobDescription invent_job(int serial);
    void submit(const JobDescription& job);
    void meddle(JobId job, Action action);

    void strike();
    void strike_service();
    void strike_node(Node& node);
    void set_database_down(bool is_down);
    void back_up_and_restore();
    /// As a service does when it starts. Another `data_stamp` than before tells it of a restore.
    void check_installation(const std::string& data_stamp);

    World world_;
    Flaws flaws_;
    bool spares_nodes_ = world_.one_in(3);
    bool has_slow_tasks_ =
        !spares_nodes_ && world_.one_in(12);  ///< They outlast a lease and the offline limit.
    bool has_restore_ = !spares_nodes_ && world_.one_in(8);
    Settings settings_;
    Truth truth_{world_, settings_.max_losses};
    std::deque<Head> heads_;
    Cluster cluster_;
    int unanswered_ = 0;
    int faults_ = 0;
    bool is_database_down_ = false;
    bool loses_next_answer_ = false;
    bool has_lost_answer_ = false;
    bool is_over_ = false;
};

}  // namespace htcgrid::simulation
