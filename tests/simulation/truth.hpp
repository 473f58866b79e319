// What really happened, and whether the records keep the promises about it.
#pragma once

#include <set>
#include <stdexcept>

#include "bench/pretend_runner.hpp"
#include "tests/simulation/world.hpp"

namespace htcgrid::simulation {

struct BrokenPromise : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Truth {
public:
    Truth(World& world, int max_losses) : world_{world}, max_losses_{max_losses} {}

    void acknowledge(const JobDescription& job, JobId id);
    void note_cancel(JobId job) { cancelled_.insert(job); }
    /// Something happened to it that may cost it its tasks.
    void note_mishap(const std::string& host) { unlucky_.insert(host); }
    void note_mishap_everywhere() { are_all_unlucky_ = true; }

    /// Decides how the task will fare.
    [[nodiscard]] node::PretendRunner::Fate begin(const node::Task& task, const std::string& host);
    void end(const AttemptKey& attempt, const wire::Result& result);

    /// Once every job has ended. Throws BrokenPromise.
    void check() const;

    [[nodiscard]] std::size_t runs() const { return runs_.size(); }

private:
    struct Run {
        std::string host;
        Clock::time_point began;
        std::optional<wire::Result> result;
        Clock::time_point ended;
    };

    void check_job(JobId id, const JobDescription& job) const;
    void check_attempt(const AttemptKey& key, const Attempt& attempt) const;
    void check_history(JobId id, const JobDescription& job, const TaskStatus& task) const;
    void check_parents(JobId id, const JobDescription& job, std::span<const TaskStatus> tasks) const;

    World& world_;
    int max_losses_;
    std::map<std::string, std::pair<JobId, JobDescription>> jobs_;  ///< By key.
    std::set<JobId> cancelled_;
    std::set<std::string> unlucky_;
    bool are_all_unlucky_ = false;
    std::map<AttemptKey, Run> runs_;
};

}  // namespace htcgrid::simulation
