// htcgrid-ws: a WS-GRAM client with the flags of globusrun-ws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/ws/client.hpp"

namespace htcgrid::cli {

struct WsOptions {
    std::string factory;
    std::string factory_type;
    std::string factory_file;
    std::string job_file;
    std::vector<std::string> command;
    std::string endpoint_file;
    std::string output_file;
    std::string submission_id;
    std::string id_file;
    std::string id_output_file;
    std::optional<Timestamp> ends_at;
    std::string stdout_file;
    std::string stderr_file;
    bool is_batch = false;
    bool delegates_for_job = false;
    bool delegates_for_staging = false;
    bool streams = false;
    bool is_quiet = false;
    bool keeps_job = false;
};

// Each mode is one function, which returns the exit status.
int ws_submit(const WsOptions& options);
int ws_validate(const WsOptions& options);
int ws_status(const WsOptions& options);
int ws_monitor(const WsOptions& options);
int ws_release(const WsOptions& options);
int ws_kill(const WsOptions& options);

// Several modes use these helpers.

/// The extension that names the credential which we delegated, and are to destroy with the job.
inline constexpr std::string_view delegation_extension = "delegatedByClient";

/// Prints a line on standard error, unless -q was given.
void print_progress(const WsOptions& options, std::string_view line);

/// Reports the job's states and output until it ends or a signal comes, and then destroys it.
int follow(const WsOptions& options, const ws::Endpoint& job, const SignalWaiter& signals);

}  // namespace htcgrid::cli
