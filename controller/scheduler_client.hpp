// Runs a batch scheduler's commands and handles a partition's files. Each command runs under the partition's
// account, with the site's `patience` as its timeout. At a remote site it runs through ssh.
#pragma once

#include <stop_token>

#include "controller/drivers/driver.hpp"
#include "controller/front_end.hpp"
#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// Where partitions keep their files unless their site names a directory. ~/ is their owner's home.
struct BatchPaths {
    std::string scripts = "~/.htcgrid-batch";
    std::string overflow = "~/.htcgrid-batch/output";
    std::string connections;  ///< The directory for ssh's control sockets.
};

struct SubmitOutcome {
    std::optional<std::string> handle;
    std::string failure;
    bool is_in_doubt = false;  ///< Whether the failed command may have made a job all the same.
};

class SchedulerClient {
public:
    SchedulerClient(SiteDefinition site, BatchPaths paths, std::stop_token stop);

    /// Returns the account that owns the partition, which is our own for a shared one.
    [[nodiscard]] const std::string& account_of(const PartitionInfo& partition) const;
    [[nodiscard]] std::string directory_for(const PartitionInfo& partition) const;

    /// Returns the addresses at which the site's nodes reach these dispatchers. If that needs a tunnel and
    /// none is open, it opens one and updates the tickets of those partitions. It may throw.
    [[nodiscard]] std::vector<Address> addresses_for_nodes(std::vector<Address> dispatchers,
                                                           std::span<const PartitionInfo> partitions) const;
    void close_tunnel() const;

    [[nodiscard]] SubmitOutcome submit(const PartitionInfo& partition, const Ticket& ticket) const;

    // These throw if the scheduler gives no answer, and an Error of kind `forbidden` if the account is gone.
    /// Returns nothing if the scheduler answers but will not describe its queues.
    [[nodiscard]] std::optional<QueueDescription> describe();
    [[nodiscard]] std::string architecture() const;
    /// Returns the launcher's path on the nodes, after copying it there if necessary.
    [[nodiscard]] std::string launcher() const;
    /// Records the site's size and rules, by which later partitions are ordered.
    void use_site(SiteInfo site) { resolved_ = std::move(site); }
    /// Whether the scheduler can be asked about a job without running it. Call `describe` first.
    [[nodiscard]] bool can_check_jobs() const;
    /// Returns the scheduler's words if it would certainly refuse such a partition.
    [[nodiscard]] std::optional<std::string> find_refusal(const SiteInfo& site, int nodes,
                                                          Duration time) const;
    [[nodiscard]] api::SiteExample example() const;
    [[nodiscard]] std::vector<BatchJob> list(const std::string& account) const;
    /// Returns the scheduler's reason for each node that it has drained, if its driver can ask that.
    [[nodiscard]] std::map<std::string, std::string> drained_nodes() const;

    // These are best effort. The next listing shows whether a job has gone.
    void cancel(const std::string& account, const std::string& handle) const;
    [[nodiscard]] std::string explain(const std::string& account, const BatchJob& job) const;
    [[nodiscard]] std::string log_tail(const PartitionInfo& partition) const;
    void clean_up(const PartitionInfo& partition) const;

private:
    [[nodiscard]] BatchPaths paths_of(const std::string& account) const;
    [[nodiscard]] BatchRequest request_for(const SiteInfo& site, const PartitionInfo& partition) const;
    [[nodiscard]] Argv launcher_words(const SiteInfo& site, const PartitionInfo& partition,
                                      const BatchRequest& request) const;
    [[nodiscard]] PartitionInfo sample_partition(const SiteInfo& site, std::string tag) const;
    void install_files(const std::string& account, const BatchRequest& request,
                       const std::string& ticket) const;
    [[nodiscard]] CommandResult run(const std::string& account, Argv words, std::string directory = "/",
                                    std::string input = {}) const;
    [[nodiscard]] std::string output_of(const std::string& account, const Argv& words) const;
    [[nodiscard]] std::string failure_message(const Argv& words, const CommandResult& result) const;

    SiteDefinition site_;
    const Driver& driver_;
    BatchPaths paths_;
    std::stop_token stop_;
    std::unique_ptr<FrontEnd> remote_;
    Account own_ = htcgrid::account_of(::geteuid());
    SiteInfo resolved_{.definition = site_};
    bool has_details_ = false;
};

}  // namespace htcgrid::controller
