// The bodies of the JSON API, other than those in the public headers. See schemas/openapi.yaml.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/error.hpp>
#include <htcgrid/status.hpp>

#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::api {

struct Submitted {
    JobId id{};
    bool created = false;  ///< False if its key had been used before.
};

/// A job whose tasks differ. It has no array, lines, commands or edges: the plan has those.
struct PlannedJob {
    JobDescription job;
    std::string plan;  ///< A Plan of workflow.proto.
};

struct JobList {
    std::vector<JobStatus> jobs;
};

enum class Until { all, any, change };

struct WaitRequest {
    std::vector<JobId> jobs;
    Until until = Until::all;
    std::int64_t version = 0;  ///< For `change`: the sum of the versions last seen.
    Duration timeout{};
};

/// For `all` and `any`.
[[nodiscard]] inline bool has_come_to(Until until, std::span<const JobStatus> jobs) {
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
};

struct Explanation {
    std::string why;
};

/// Of some tasks, or with no range of the job itself.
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
    int part = 0;
    std::string name;
    std::int64_t size = 0;
    bool executable = false;
    bool succeeded = false;  ///< The attempt that made it.
};

struct FileList {
    std::string directory;  ///< The job's own.
    std::vector<OutputFile> files;
};

struct FileState {
    bool stored = false;
};

/// What `htcgrid env` exports.
struct Exports {
    std::string database;
    std::optional<std::string> https;
    std::optional<std::string> ca_directory;  ///< With `proxy`, only if the home has a CA of its own.
    std::optional<std::string> proxy;
    std::optional<std::string> gram5;
};

/// A line of `htcgrid-seg --json`.
struct StreamEvent {
    JobId job{};
    std::optional<std::string> owner;
    Event event;
    std::optional<int> exit_code;
    std::optional<Stage> stage;  ///< That has failed, in a job with stages.
};

/// The caller's account, as GRAM's variables have it.
struct AccountInfo {
    std::string name;
    std::string home;
    std::string scratch;
    std::string location;  ///< Where htcgrid is installed.
    /// This account's own key for digests that the gateway will store, and that cover variables.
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
    std::optional<std::string> token;  ///< Only when it has just been made.
};

struct TokenList {
    std::vector<TokenInfo> tokens;
};

struct SiteList {
    std::vector<SiteInfo> sites;
};

/// How a site suits a job, for `htcgrid discover`.
struct SiteMatch {
    SiteInfo site;
    bool fits = false;
    std::optional<std::string> why_not;
    std::optional<Installation> program;  ///< That the job would get there.
};

struct Discovery {
    std::vector<SiteMatch> sites;
};

/// Where a component of a coupled job is to run.
struct ComponentPlace {
    std::string name;
    std::string site;
    int nodes = 1;
    int processes = 1;
};

struct Layout {
    std::vector<ComponentPlace> components;
};

struct PartitionList {
    std::vector<PartitionInfo> partitions;
};

struct UsageList {
    std::vector<Usage> usage;
};

struct TrialRequest {
    std::string site;  ///< From the route.
    std::string project;
};

/// What `htcgrid site test` prints.
struct TrialReport {
    bool works = false;
    std::string why;
    bool has_timed_out = false;
    std::optional<PartitionInfo> partition;
};

/// For launchers that a user starts.
struct TicketRequest {
    std::optional<std::string> project;
    std::optional<NodeMode> mode;
    Duration time = std::chrono::days{1};
    std::string address;  ///< In personal mode, what their nodes call the gateway's machine.
};

struct IssuedTicket {
    PartitionId partition{};
    std::string ticket;  ///< The content of its file.
};

struct FailedShard {
    std::int64_t shard = 0;
    std::int64_t first_record = 0;
    std::int64_t last_record = 0;
    std::string cause;
};

/// What `htcgrid farm` prints, and keeps in its status file.
struct FarmStatus {
    TaskState state = TaskState::running;
    TaskCounts counts;     ///< Of shards. Until the input has been read to its end, `waiting` is an estimate.
    bool counted = false;  ///< It has been.
    std::int64_t records = 0;  ///< In the shards that have been merged.
    std::int64_t output_bytes = 0;
    std::vector<JobId> jobs;
    std::vector<FailedShard> failures;
};

struct Failure {
    ErrorKind kind = ErrorKind::internal;
    std::string error;
};

}  // namespace htcgrid::api

template <>
struct htcgrid::Names<htcgrid::api::Until> {
    static constexpr std::array words{"all", "any", "change"};
};
