#pragma once

#include <map>
#include <span>

#include "gram_adapter/condor/journal.hpp"
#include "gram_adapter/condor/outcome.hpp"
#include "gram_adapter/condor/settings.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::condor {

/// Carries out HTCondor's requests at the gateway. Each is safe to repeat. An instance is for one thread.
class GatewayRequests {
public:
    explicit GatewayRequests(const GahpSettings& settings)
        : gateway_{settings.gateway}, journal_{settings.journal}, keep_{settings.keep} {}

    void ping();
    [[nodiscard]] RemoteId submit(const std::string& ad, const std::string& tag, Clock::time_point deadline);
    void renew_proxy(const RemoteId& id, const fs::path& proxy_file);
    void cancel(const RemoteId& id);

    /// Returns the jobs' states, keyed by the text of each id. Jobs that are gone are left out. It takes one
    /// request unless some are gone.
    [[nodiscard]] std::map<std::string, TaskState> read_states(std::span<const RemoteId> ids);
    /// Writes the output files of a job that has ended, and returns its outcome.
    [[nodiscard]] Outcome collect_result(const RemoteId& id);

    /// Purges the jobs that HTCondor finished with long ago, because HTCondor never asks for that itself.
    void expire(const std::function<bool()>& should_stop);

private:
    void read_statuses(std::span<const JobId> jobs, std::map<JobId, JobStatus>& found);
    void write_outputs(JobId job, const std::string& ad);
    [[nodiscard]] bool is_different_job(const RemoteId& id, const JobStatus& job) const;

    api::Gateway gateway_;
    Journal journal_;
    Duration keep_;
};

}  // namespace htcgrid::condor
