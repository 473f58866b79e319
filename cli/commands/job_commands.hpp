// The commands that show jobs or act on them. Each is one function, which returns the exit status. A target
// is passed as the user typed it: 7, 7.3, 7.NODE, last, or a range such as 7-9 or 7.1-10.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/submission/submission.hpp"

namespace htcgrid::cli {

struct StatusCommand {
    std::string target;
    bool lists_tasks = false;
    std::optional<TaskState> state;
    bool json = false;
};
int status(const StatusCommand& command);

enum class ResultFormat { text, csv, jsonl };

struct ResultsCommand {
    std::string target;
    ResultFormat format = ResultFormat::text;
    std::optional<TaskState> state;
    bool with_output = false;
    bool json = false;
};
int results(const ResultsCommand& command);

struct ListCommand {
    bool unfinished = false;
    bool with_parts = false;
    std::optional<std::string> name;
    std::vector<TaskState> states;
    std::optional<Timestamp> since;
    std::optional<Timestamp> until;
    std::optional<int> limit;
    api::UserChoice users;
    bool json = false;
};
int list(const ListCommand& command);

struct TopCommand {
    Duration interval = std::chrono::seconds{2};
    bool json = false;
};
int top(const TopCommand& command);

struct WaitCommand {
    std::vector<std::string> targets;
    bool any = false;
    bool until_running = false;
    std::optional<Duration> timeout;
    bool json = false;
};
int wait(const WaitCommand& command);

struct CatCommand {
    std::string target;
    bool shows_stderr = false;
    bool follows = false;
    bool json = false;
};
int cat(const CatCommand& command);

struct FetchCommand {
    std::string target;
    std::optional<std::string> directory;
    bool json = false;
};
int fetch(const FetchCommand& command);

struct WhyCommand {
    std::string target;
    bool json = false;
};
int why(const WhyCommand& command);

struct WebCommand {
    std::optional<std::string> target;
    bool no_browser = false;
    bool logs_out = false;
    bool json = false;
};
int web(const WebCommand& command);

struct ActionCommand {
    std::string action;  ///< It is cancel, hold, release, retry, update or purge.
    std::vector<std::string> targets;
    // With one of these two it is for the user's unfinished jobs, in place of `targets`.
    bool all = false;
    std::optional<std::string> name;
    TaskUpdate request = TaskUpdate();
    // With one of these two it is an administrator's action, of which the owner is told.
    api::UserChoice users{};
    std::optional<std::string> reason{};
    bool purges_unfetched = false;
    bool json = false;
};
int act(const ActionCommand& command);
/// This is `act` for update and retry, which take some of the options of a submission.
int act_with_changes(ActionCommand command, const SubmitOptions& options);

struct CloseCommand {
    std::vector<std::string> targets;
    bool json = false;
};
int close_jobs(const CloseCommand& command);

// The commands that submit use these too.

/// Prints the id of a workflow or a coupled job. With `waits`, it also waits for the job to end.
int print_id_and_wait(api::Gateway& gateway, const api::Submitted& submitted, bool waits, bool json);
/// Prints the job's status and its tasks as one JSON object, reading the tasks page by page.
void print_json_with_tasks(api::Gateway& gateway, const JobStatus& job, std::optional<TaskState> state,
                           std::optional<IndexRange> range = {});

}  // namespace htcgrid::cli
