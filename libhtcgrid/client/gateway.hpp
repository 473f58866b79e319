#pragma once

#include <functional>
#include <string>
#include <vector>

#include <htcgrid/client.hpp>

#include "libhtcgrid/client/transport.hpp"
#include "libhtcgrid/json/listing.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::api {

/// Whose jobs or usage an administrator asks for. With neither member set, they are the caller's usual ones.
struct UserChoice {
    std::optional<std::string> user;
    bool all_users = false;

    [[nodiscard]] bool is_set() const { return user || all_users; }
};

/// A client of the JSON API, with one function for each route. The public class Client offers the subset that
/// we promise to keep stable.
class Gateway {
public:
    explicit Gateway(Destination destination) : transport_{std::move(destination)} {}

    /// The gateway that the user's environment selects.
    [[nodiscard]] static Gateway from_environment();

    [[nodiscard]] Transport& transport() { return transport_; }

    /// This applies to `list` and `usage`.
    void choose_users(const UserChoice& choice);

    Submitted submit(JobDescription job);
    AddedTasks add_tasks(JobId job, NewTasks tasks);
    /// `action` is cancel, hold, release, retry or purge.
    Affected act(const Target& target, std::string_view action);
    /// `action` may also be update.
    Affected act(const Target& target, std::string_view action, const TaskUpdate& request);
    void purge_done_tasks(JobId job, TaskIndex first, TaskIndex last);

    void report_progress(JobId job, const ProgressReport& report);

    JobStatus status(JobId job);
    JobStatus status_with_work(JobId job);
    /// Returns the other jobs that this one waits for, or has waited for.
    [[nodiscard]] std::vector<JobId> parents(JobId job);
    /// Lists jobs, newest first.
    std::vector<JobStatus> list(std::optional<JobId> before, int limit, bool unfinished);
    /// Returns all the matching jobs, even if that takes several requests.
    std::vector<ListedJob> listing(ListingRequest request);
    /// Returns the jobs as they then are, whether the condition held or the time ran out.
    std::vector<JobStatus> wait(const WaitRequest& request);
    TaskPage tasks(JobId job, const TaskQuery& query);
    OutputPage output(JobId job, const OutputQuery& query, LongStreams long_streams = LongStreams::beginning);
    std::string why(const Target& target);
    Overview info(bool with_disk_use = false);
    Load load();
    AccountInfo account();

    std::vector<SiteInfo> sites();
    void define_site(const SiteDefinition& site);
    SiteExample site_example(const std::string& name);
    void remove_site(const std::string& name);
    JobId start_trial(const TrialRequest& request);
    /// Lists up to `ended` of the partitions that ended last, and then the live ones.
    std::vector<PartitionInfo> partitions(int ended);
    IssuedTicket issue_ticket(const TicketRequest& request);
    void revoke_ticket(PartitionId partition);
    IssuedTicket put_allocation(const AllocationRequest& request);
    /// Unless the scheduler has confirmed the batch job's end, a partition that still has tasks is kept.
    void end_allocation(PartitionId partition, bool is_confirmed);
    UsageList usage(std::optional<Duration> since, const std::string& site);

    PoolList pools();
    void set_pool(const std::string& name, double amount);
    void remove_pool(const std::string& name);

    TokenInfo create_token(const TokenRequest& request);
    TokenList list_tokens();
    void revoke_token(std::int64_t id);

    bool offer_file(const std::string& digest);
    void put_piece(const std::string& digest, std::int64_t size, std::int64_t offset, std::string_view data);
    /// The page of files that follows `after`.
    FileList output_files(const Target& target, const OutputFile& after, bool undelivered);
    std::string output_piece(JobId job, const OutputFile& file, std::int64_t offset);
    void mark_delivered(JobId job, const FileList& files);

private:
    Transport transport_;
    std::string user_parameter_;
};

/// Visits the user's jobs from the newest that is older than `before`, for as long as `visit` returns true.
void for_each_job(Gateway& gateway, std::optional<JobId> before, bool unfinished,
                  const std::function<bool(const JobStatus&)>& visit);

[[nodiscard]] bool may_run_at_remote_site(Gateway& gateway, const JobDescription& job);

}  // namespace htcgrid::api
