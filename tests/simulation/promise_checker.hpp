// Records what really happened, and checks that the database agrees with it and keeps htcgrid's promises.
#pragma once

#include <set>
#include <stdexcept>

#include "launcher/node/task.hpp"
#include "tests/simulation/world.hpp"

namespace htcgrid::simulation {

struct BrokenPromise : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Outcome {
    wire::Result result;
    std::string output;
    bool is_undisturbed = false;  ///< The task ran to its own end, undisturbed.
};

class PromiseChecker {
public:
    PromiseChecker(World& world, int max_losses) : world_{world}, max_losses_{max_losses} {}

    void acknowledge(const JobDescription& job, JobId id);
    void note_cancel(JobId job) { cancelled_.insert(job); }
    /// The host has had a fault that may cost it its tasks.
    void note_fault(const std::string& host) { faulty_hosts_.insert(host); }
    void note_fault_everywhere() { are_all_hosts_faulty_ = true; }

    /// A node has killed its tasks because it lost contact. Throws if no fault should have lasted that long.
    void note_offline_kill(const std::string& host);
    void allow_offline_kills() { allows_offline_kills_ = true; }

    void note_backup();
    /// After a restore, the jobs acknowledged since the backup are gone, and so is some of the others'
    /// history.
    void note_restore();

    /// Decides how long the task will run, and how it will end.
    [[nodiscard]] std::pair<Duration, Outcome> begin(const node::Task& task, const std::string& host);
    void end(const AttemptKey& attempt, const Outcome& outcome);

    /// Checks the database once every job has ended. Throws BrokenPromise.
    void check() const;

    [[nodiscard]] std::size_t runs() const { return runs_.size(); }

private:
    struct Run {
        std::string host;
        Clock::time_point began;
        std::optional<wire::Result> result;
        Clock::time_point ended;
        std::string task;  ///< The name includes the job's key, since a restore can repeat job numbers.
        std::string output;
        bool is_undisturbed = false;
    };

    /// Returns the first run of that attempt. Only a restore causes a second.
    [[nodiscard]] const Run* find_run(const AttemptKey& key) const;
    void check_done(const std::string& task, const std::string& output) const;

    void check_job(JobId id, const JobDescription& job) const;
    void check_attempt(const AttemptKey& key, const Attempt& attempt) const;
    void check_history(JobId id, const JobDescription& job, const TaskStatus& task) const;
    void check_parents(JobId id, const JobDescription& job, std::span<const TaskStatus> tasks) const;

    World& world_;
    int max_losses_;
    std::map<std::string, std::pair<JobId, JobDescription>> jobs_;  ///< The map's key is the job's key.
    std::set<JobId> cancelled_;
    std::set<std::string> faulty_hosts_;
    bool are_all_hosts_faulty_ = false;
    bool allows_offline_kills_ = false;
    bool is_restored_ = false;
    std::set<std::string> keys_in_backup_;
    std::map<AttemptKey, Run> runs_;
    std::set<std::string> running_;  ///< The tasks that have a process now.
};

}  // namespace htcgrid::simulation
