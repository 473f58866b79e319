// Each command is one function, which returns the exit status. Targets are passed as the user typed them: 7,
// 7.3, 7.NODE or last.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/gateway/htcgridd.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/submission.hpp"
#include "infoprovider/formats.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "workflow/farm/records.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {

/// The options of every command but those that submit.
struct Options {
    std::vector<std::string> targets;
    bool json = false;
    std::optional<int> slots;
    std::vector<std::string> resources;
    std::string amount;
    bool grid = false;
    bool slurm = false;
    std::optional<std::string> grid_security;
    std::optional<int> https_port;
    std::optional<int> gram_port;
    std::optional<info::Format> format;
    api::TokenRequest token;
    api::TicketRequest ticket;
    std::optional<int> revoke;
    SiteDefinition site;
    std::string project;
    bool all = false;
    bool csv = false;
    std::optional<Duration> since;
    bool tasks = false;
    std::optional<TaskState> state;
    bool unfinished = false;
    std::optional<int> limit;
    bool any = false;
    bool until_running = false;
    std::optional<Duration> timeout;
    std::optional<Duration> every;
    bool show_stderr = false;
    bool follow = false;
    bool force = false;
    bool no_browser = false;
    bool log_out = false;
    std::optional<std::string> directory;
    std::optional<std::string> config;
    std::string program;
    bool removes = false;
    JobDescription needs;
    std::vector<std::string> variables;
};

struct DagCommand {
    std::string file;
    bool wait = false;
    bool dot = false;
    bool allows_missing = false;
    std::optional<std::string> resume_from;
};

struct CoupleCommand {
    std::string file;
    bool wait = false;
    std::optional<Timestamp> begin;
    std::optional<Duration> timeout;
};

struct CampaignCommand {
    std::string file;
    bool json = false;
    bool wait = false;
    bool dry_run = false;
    bool shows_status = false;
    bool stops = false;
    bool is_director = false;
};

/// With this hidden flag, `campaign` acts as the director: the task of the job that it has submitted.
inline constexpr const char* director_flag = "--as-director";

struct FarmCommand {
    std::string input;
    std::string output;
    std::optional<workflow::RecordFormat> format;
    std::optional<int> records;
    std::optional<std::int64_t> size;
    std::optional<int> header;
    std::optional<int> output_header;
    std::optional<int> retries;
    std::optional<std::string> status_file;
    bool restarts = false;
};

int up(const Options& options);
int down(const Options& options);
int env(const Options& options);
int show_info(const Options& options);
int run_doctor(const Options& options);
int submit(const SubmitOptions& options);
int submit_into(SubmitOptions options);
int close_jobs(const Options& options);
int run(const SubmitOptions& options);
/// Submits the job, prints its output as `run` does, and returns its exit status.
int run_submission(api::Gateway& gateway, Submission submission, const SubmitOptions& options);
int dag(const DagCommand& command, const SubmitOptions& options);
int couple(const CoupleCommand& command, const SubmitOptions& options);
int campaign(const CampaignCommand& command);
int start_cluster(const Options& options);
int show_cluster_env(const Options& options);
int list_clusters(const Options& options);
int stop_cluster(const Options& options);
int show_recipe(const Options& options);
int farm(const FarmCommand& command, const SubmitOptions& options);
int status(const Options& options);
int list(const Options& options);
int top(const Options& options);
int wait(const Options& options);
int cat(const Options& options);
int fetch(const Options& options);
int why(const Options& options);
int web(const Options& options);
int create_token(const Options& options);
int list_tokens(const Options& options);
int revoke_token(const Options& options);
int set_pool(const Options& options);
int remove_pool(const Options& options);
int list_pools(const Options& options);
int add_site(const Options& options);
int list_sites(const Options& options);
int remove_site(const Options& options);
int test_site(const Options& options);
int register_program(const Options& options);
int discover(const Options& options);
int copy(const Options& options);
int run_at_front_end(const SubmitOptions& options);
int list_partitions(const Options& options);
int write_ticket(const Options& options);
int show_usage(const Options& options);
/// `action` is cancel, hold, release, retry or purge.
int act(std::string_view action, const Options& options);

// Several commands use these helpers.

/// Prints the id of a workflow or a coupled job. With `waits`, it also waits for the job to end.
int print_id_and_wait(api::Gateway& gateway, const api::Submitted& submitted, bool waits, bool json);
void print_layout(const api::Layout& layout, bool json);
/// Prints the job's status and its tasks as one JSON object, reading the tasks page by page.
void print_json_with_tasks(api::Gateway& gateway, const JobStatus& job, std::optional<TaskState> state);

}  // namespace htcgrid::cli
