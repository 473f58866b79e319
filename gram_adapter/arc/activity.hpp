// An ARC job as the Activity Description Language (ADL) of EMI-ES describes it.
#pragma once

#include <htcgrid/job.hpp>

#include "gram_adapter/xml/nodes.hpp"

namespace htcgrid::arc {

struct RuntimeEnvironment {
    std::string name;
    std::string version;  ///< It may be empty, or end with + for any later version too.
    bool is_optional = false;
};

/// A file that the client uploads.
struct ClientInput {
    std::string name;
    bool executable = false;
};

/// The names of files are relative to the session, and normalised. A zero or an empty text was not given.
struct Activity {
    std::string name;
    std::string client_key;  ///< Submissions with the same key are one job.

    std::vector<std::string> command;
    std::map<std::string, std::string> environment;
    std::string stdin_path;
    std::string stdout_path;
    std::string stderr_path;
    std::string log_directory;
    std::optional<int> priority;

    std::string queue;
    std::string platform;
    std::vector<RuntimeEnvironment> runtime_environments;
    int slots = 1;
    int slots_per_host = 0;
    bool is_exclusive = false;
    std::int64_t memory_per_slot = 0;
    Duration wall_time{};
    Duration cpu_time{};

    std::string delegation;
    std::vector<ClientInput> client_inputs;
    std::vector<UrlInput> url_inputs;
    std::vector<std::string> kept_outputs;  ///< Files and directories. "." is the whole session.
    std::vector<UrlOutput> url_outputs;

    std::vector<std::string> ignored;  ///< The elements that were given, and have no effect here.
};

/// Reads an ActivityDescription. An element that would change the job's result is honoured or refused.
[[nodiscard]] Activity read_activity(xml::Node description);

/// Splits text such as "APPS/BIO/BLAST-2.14" at the first hyphen that a digit follows, as ARC does.
[[nodiscard]] RuntimeEnvironment parse_runtime_environment(std::string_view text);

}  // namespace htcgrid::arc
