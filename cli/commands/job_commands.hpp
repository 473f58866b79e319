// The commands that show jobs or act on them. Each is one function, which returns the exit status. A target
// is passed as the user typed it: 7, 7.3, 7.NODE or last.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

struct StatusCommand {
    std::string target;
    bool lists_tasks = false;
    std::optional<TaskState> state;
    bool json = false;
};
int status(const StatusCommand& command);

struct ListCommand {
    bool unfinished = false;
    std::optional<int> limit;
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
    std::string action;  ///< It is cancel, hold, release, retry or purge.
    std::vector<std::string> targets;
    bool purges_unfetched = false;
    bool json = false;
};
int act(const ActionCommand& command);

struct CloseCommand {
    std::vector<std::string> targets;
    bool json = false;
};
int close_jobs(const CloseCommand& command);

// The commands that submit use these too.

/// Prints the id of a workflow or a coupled job. With `waits`, it also waits for the job to end.
int print_id_and_wait(api::Gateway& gateway, const api::Submitted& submitted, bool waits, bool json);
/// Prints the job's status and its tasks as one JSON object, reading the tasks page by page.
void print_json_with_tasks(api::Gateway& gateway, const JobStatus& job, std::optional<TaskState> state);

}  // namespace htcgrid::cli
