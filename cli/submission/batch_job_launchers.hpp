#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "libhtcgrid/base/allocation_directory.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// Makes a command that waits for its job use all the nodes of the batch job that it runs in. Outside a batch
/// job it does nothing. If the launchers leave before the job has ended, it ends this process with status 3.
class BatchJobLaunchers {
public:
    /// Make it before the first request, so that no lasting gateway is started. `site` is the user's --site.
    BatchJobLaunchers(api::Gateway& gateway, const std::string& site, bool waits);
    BatchJobLaunchers(const BatchJobLaunchers&) = delete;
    BatchJobLaunchers& operator=(const BatchJobLaunchers&) = delete;
    /// If no other command uses the launchers, it waits until they are gone.
    ~BatchJobLaunchers();

    /// Starts the launchers and gives the job their site, unless it must run elsewhere. A later batch job
    /// finds the job again by its key, which it gets here if it has none.
    void take_job(JobDescription& job, bool sees_our_files);
    /// This is for work that a later batch job finds again by `identity`, such as the path of its output.
    void take_work(JobDescription& job, bool sees_our_files, const std::string& identity);

    /// Once this job has ended, the command may finish even without launchers.
    void follow(JobId job) { job_ = number(job); }

private:
    [[nodiscard]] bool suits(const JobDescription& job, bool sees_our_files);
    void join(const std::string& site);
    [[nodiscard]] std::optional<std::string> outcome() const;
    void watch(const std::stop_token& stop);
    void leave() noexcept;

    api::Gateway& gateway_;
    std::optional<EnclosingBatchJob> batch_job_;
    std::optional<AllocationDirectory> directory_;
    std::string supervisor_;  ///< The identity of the launchers' supervisor.
    std::string how_to_go_on_ = "the same command";
    std::atomic<std::int64_t> job_ = 0;
    std::jthread watcher_;
};

}  // namespace htcgrid::cli
