// The commands that submit work. Each is one function, which returns the exit status.
#pragma once

#include <optional>
#include <string>

#include "cli/submission/submission.hpp"
#include "workflow/farm/records.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {

int submit(const SubmitOptions& options);
int submit_into(SubmitOptions options);
int run(const SubmitOptions& options);
int run_at_front_end(const SubmitOptions& options);
/// Submits the job, prints its output as `run` does, and returns its exit status.
int run_submission(api::Gateway& gateway, Submission submission, const SubmitOptions& options,
                   const std::function<void(JobId)>& on_submitted = {});

struct DagCommand {
    std::string file;
    bool wait = false;
    bool dot = false;
    bool allows_missing = false;
    std::optional<std::string> resume_from;
};
int dag(const DagCommand& command, const SubmitOptions& options);

struct CoupleCommand {
    std::string file;
    bool wait = false;
    std::optional<Timestamp> begin;
    std::optional<Duration> timeout;
};
int couple(const CoupleCommand& command, const SubmitOptions& options);
void print_layout(const api::LayoutReport& layout, bool json);

struct CampaignCommand {
    std::string file;
    bool json = false;
    bool wait = false;
    bool dry_run = false;
    bool shows_status = false;
    bool stops = false;
    bool is_director = false;
};
int campaign(const CampaignCommand& command);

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
    std::string key;
    bool restarts = false;
};
int farm(const FarmCommand& command, const SubmitOptions& options);

}  // namespace htcgrid::cli
