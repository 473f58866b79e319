// Runs a batch scheduler's commands, and touches a partition's files, each under the account that the
// partition belongs to and within the site's patience. At a remote site it does so through ssh.
#pragma once

#include <stop_token>

#include "controller/drivers/driver.hpp"
#include "controller/front_end.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::controller {

/// Where partitions keep their files unless their site names a directory. ~/ is their owner's home.
struct Places {
    std::string scripts = "~/.htcgrid-batch";
    std::string overflow = "~/.htcgrid-batch/output";
    std::string connections;  ///< For the sockets of ssh.
};

struct Submission {
    std::optional<std::string> handle;
    std::string failure;
    bool is_in_doubt = false;  ///< It has failed, and may have made a job all the same.
};

class Clerk {
public:
    Clerk(SiteDefinition site, Places places, std::stop_token stop);

    /// Whose partition it is. A shared one is ours.
    [[nodiscard]] const std::string& account_of(const PartitionInfo& partition) const;
    [[nodiscard]] std::string directory_for(const PartitionInfo& partition) const;

    /// Where the site's nodes are to turn for these dispatchers. If that takes a tunnel and none is open, it
    /// opens one, and tells the launchers of those partitions. It may throw.
    [[nodiscard]] std::vector<Address> way_to(std::vector<Address> dispatchers,
                                              std::span<const PartitionInfo> partitions) const;
    void close_tunnel() const;

    [[nodiscard]] Submission submit(const PartitionInfo& partition, const Ticket& ticket) const;

    // These throw if the scheduler gives no answer, and an Error of kind `forbidden` if the account is gone.
    /// Nothing if it answers, but will not describe its queues.
    [[nodiscard]] std::optional<QueueShape> describe();
    [[nodiscard]] std::string architecture() const;
    /// Its path on the nodes, where it is placed if need be.
    [[nodiscard]] std::string launcher() const;
    /// As the scheduler has described it. Launchers are told, unless the site has a size of its own.
    void note_node_memory(std::optional<std::int64_t> memory);
    [[nodiscard]] std::vector<BatchJob> list(const std::string& account) const;

    // These do what they can. The next listing tells whether a job has gone.
    void cancel(const std::string& account, const std::string& handle) const;
    [[nodiscard]] std::string explain(const std::string& account, const BatchJob& job) const;
    [[nodiscard]] std::string last_words(const PartitionInfo& partition) const;
    void clean_up(const PartitionInfo& partition) const;

private:
    [[nodiscard]] Places places_of(const std::string& account) const;
    [[nodiscard]] BatchRequest request_for(const PartitionInfo& partition) const;
    [[nodiscard]] CommandResult run(const std::string& account, Words words, std::string directory = "/",
                                    std::string input = {}) const;
    [[nodiscard]] std::string answer(const std::string& account, const Words& words) const;
    [[nodiscard]] std::string complaint(const Words& words, const CommandResult& result) const;

    SiteDefinition site_;
    const Driver& driver_;
    Places places_;
    std::stop_token stop_;
    std::unique_ptr<FrontEnd> remote_;
    Account own_ = htcgrid::account_of(::geteuid());
    std::optional<std::int64_t> node_memory_ = site_.memory;
};

}  // namespace htcgrid::controller
