#pragma once

#include <map>
#include <span>

#include "gram_adapter/condor/journal.hpp"
#include "gram_adapter/condor/outcome.hpp"
#include "gram_adapter/condor/settings.hpp"
#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::condor {

/// What HTCondor asks for, done at the gateway. Each is safe to repeat. For one thread.
class Errands {
public:
    explicit Errands(const GahpSettings& settings)
        : gateway_{settings.gateway}, journal_{settings.journal}, keep_{settings.keep} {}

    void ping();
    [[nodiscard]] RemoteId submit(const std::string& ad, const std::string& tag, Clock::time_point deadline);
    void cancel(const RemoteId& id);

    /// By the text of each id, and with one request unless some are gone. Those are left out.
    [[nodiscard]] std::map<std::string, TaskState> look(std::span<const RemoteId> ids);
    /// Of a job that has ended. Its files are written first.
    [[nodiscard]] Outcome conclude(const RemoteId& id);

    /// Purges the jobs that HTCondor has long been done with: it never says so itself.
    void expire(const std::function<bool()>& should_stop);

private:
    void look_at(std::span<const JobId> jobs, std::map<JobId, JobStatus>& found);
    void write_outputs(JobId job, const std::string& ad);
    [[nodiscard]] bool is_another(const RemoteId& id, const JobStatus& job) const;

    api::Gateway gateway_;
    Journal journal_;
    Duration keep_;
};

}  // namespace htcgrid::condor
