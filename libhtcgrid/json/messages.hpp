// The bodies of the JSON API, other than those in the public headers. See schemas/openapi.yaml.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/error.hpp>
#include <htcgrid/status.hpp>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid::api {

/// The API numbers the two streams like a task's output files, which come after them.
[[nodiscard]] constexpr int output_number_of(Stream stream) {
    return stream == Stream::out ? 1 : 2;
}

/// What a page of output holds of a long stream. Its `overflow` counts the rest.
enum class LongStreams {
    beginning,  ///< As much as the setting captured_output allows.
    end,        ///< Its last limits::small_item_bytes.
    none,       ///< Nothing, if it is longer than that. Pieces are quicker to read than JSON.
};

struct Submitted {
    JobId id{};
    bool created = false;     ///< False if a job with the same key existed already.
    std::int64_t reused = 0;  ///< How many tasks have taken their results from the job that it resumes.
};

struct AddedTasks {
    JobId id{};
    TaskIndex first = 0;
    TaskIndex last = 0;
    bool created = false;  ///< It is false if these tasks had been added before.
};

/// What `htcgrid top --json` prints.
struct OverviewWithJobs {
    Overview info;
    std::vector<JobStatus> jobs;
};

struct JobList {
    std::vector<JobStatus> jobs;
};

struct ParentList {
    std::vector<JobId> parents;
};

enum class Until { all, any, change };

struct WaitRequest {
    std::vector<JobId> jobs;
    Until until = Until::all;
    std::int64_t version = 0;  ///< With `Until::change`, this is the sum of the versions last seen.
    Duration timeout{};
};

/// Whether a wait for all or any of the jobs to end is over. It does not apply to `Until::change`.
[[nodiscard]] inline bool is_wait_over(Until until, std::span<const JobStatus> jobs) {
    const auto is_over = [](const JobStatus& job) { return has_ended(job.state); };
    return until == Until::any ? std::ranges::any_of(jobs, is_over) : std::ranges::all_of(jobs, is_over);
}

[[nodiscard]] inline std::int64_t version_of(std::span<const JobStatus> jobs) {
    std::int64_t version = 0;
    for (const JobStatus& job : jobs) version += job.version;
    return version;
}

struct Affected {
    std::int64_t tasks = 0;
    std::vector<Overflow> overflow;  ///< After a purge, the files on nodes that nothing refers to any more.
    std::int64_t started =
        0;  ///< After an update, how many of the tasks were with launchers, and are unchanged.
};

/// What the gateway itself reads of the report that a job has sent.
struct JobReport {
    std::string note;
};

struct ProgressReport : JobProgress {
    /// The jobs of earlier runs of the same work. From now on they are listed under this job.
    std::vector<JobId> earlier_jobs{};
};

struct Explanation {
    std::string why;
};

/// A change of state of a range of tasks, or of the job itself if there is no range.
struct Event {
    std::int64_t seq = 0;
    Timestamp at;
    std::optional<IndexRange> tasks;
    TaskState state = TaskState::ready;
    std::optional<Reason> reason;
    std::optional<int> attempt;
};

struct EventList {
    std::vector<Event> events;
};

struct OutputFile {
    TaskIndex index = 0;
    int attempt = 0;
    int output_number = 0;
    std::string name;
    std::int64_t size = 0;
    bool executable = false;
    bool succeeded = false;  ///< Whether the attempt that wrote the file succeeded.
};

struct FileList {
    std::string directory;  ///< The job's working directory.
    std::vector<OutputFile> files;
};

struct FileState {
    bool stored = false;
};

/// One step of a delegation: the gateway's certificate request, or the client's proxy with its chain.
struct DelegationStep {
    std::string pem;
};

/// What `htcgrid env` exports.
struct Exports {
    std::string database;
    std::optional<std::string> https;
    /// This and `proxy` are set only if the home has a CA of its own.
    std::optional<std::string> ca_directory;
    std::optional<std::string> proxy;
    std::optional<std::string> gram5;
    std::optional<std::string> arc;
};

/// What `htcgrid env` exports for htcgrid's own versions of a scheduler's commands.
struct CommandExports {
    std::string path;
};

/// A line of `htcgrid-seg --json`.
struct StreamEvent {
    JobId job{};
    std::optional<std::string> owner;
    Event event;
    std::optional<int> exit_code;
    std::optional<Stage> stage;  ///< The stage that failed, if the job has stages.
};

/// The caller's account, which gives the values of GRAM's variables.
struct AccountInfo {
    std::string name;
    std::string home;
    std::string scratch;
    std::string location;  ///< Where htcgrid is installed.
    /// The account's own HMAC key, for digests that cover environment variables and that the gateway will
    /// store.
    std::string digest_key{};
};

struct TokenRequest {
    std::string name;
    std::optional<Duration> lifetime;
};

struct TokenInfo {
    std::int64_t id = 0;
    std::string name;
    Timestamp created;
    std::optional<Timestamp> expires;
    std::optional<std::string> token;  ///< The secret. It is set only in the reply that creates the token.
};

struct TokenList {
    std::vector<TokenInfo> tokens;
};

struct PoolList {
    std::vector<Pool> resources;
};

struct PoolRequest {
    std::optional<double> amount;
};

struct SiteList {
    std::vector<SiteInfo> sites;
};

/// How a site suits a job, for `htcgrid discover`.
struct SiteMatch {
    SiteInfo site;
    bool fits = false;
    std::optional<std::string> why_not;
    std::optional<InstalledProgram> program;  ///< The installation that the job would use at that site.
};

struct Discovery {
    std::vector<SiteMatch> sites;
};

struct PartitionList {
    std::vector<PartitionInfo> partitions;
};

struct UsageList {
    std::vector<Usage> usage;
};

struct TrialRequest {
    std::string site;  ///< It comes from the request's path, and is not in the body.
    std::string project;
};

/// What `htcgrid site test` prints.
struct TrialReport {
    bool works = false;
    std::string why;
    bool has_timed_out = false;
    std::optional<PartitionInfo> partition;
};

/// A request for a ticket, for launchers that a user starts by hand.
struct TicketRequest {
    std::optional<std::string> project;
    std::optional<NodeMode> mode;
    Duration time = std::chrono::days{1};
    std::string address;  ///< In personal mode, the name by which those nodes reach the gateway's machine.
};

/// Describes the batch job in which commands run, for the launchers that they start.
struct AllocationRequest {
    std::string batch_job;
    std::string secret;              ///< The caller chooses it, so that the request can be repeated.
    std::vector<std::string> sites;  ///< With none left, the launchers are told to leave.
    int nodes = 1;
    std::optional<Duration> time;  ///< The launchers leave this long from now.
    std::string address;           ///< This is as in TicketRequest.
};

struct ExampleOption {
    std::string name;  ///< The site's setting `omit` takes this name.
    std::vector<std::string> words;
    bool is_used = true;
};

/// What a site's scheduler is given for a partition of the usual size.
struct SiteExample {
    std::vector<std::string> command;
    std::vector<ExampleOption> options;
    std::string job_script;
    std::string node_script;
};

struct IssuedTicket {
    PartitionId partition{};
    std::string ticket;  ///< The content of the ticket file.
};

struct Failure {
    ErrorKind kind = ErrorKind::internal;
    std::string error;  ///< The whole message, which the next three make up.
    std::string subject{};
    std::string cause{};
    std::string remedy{};

    [[nodiscard]] static Failure of(const Error& error) {
        const ErrorText& text = error.text();
        return {error.kind(), error.what(), text.subject, text.cause, text.remedy};
    }

    /// The text may be that of another machine, so it is made safe to print.
    [[nodiscard]] Error as_error() const {
        if (cause.empty()) return {kind, printable(error)};
        return {kind, ErrorText{printable(subject), printable(cause), printable(remedy)}};
    }
};

}  // namespace htcgrid::api

template <>
struct htcgrid::Names<htcgrid::api::Until> {
    static constexpr std::array words{"all", "any", "change"};
};

template <>
struct htcgrid::Names<htcgrid::api::LongStreams> {
    static constexpr std::array words{"beginning", "end", "none"};
};
