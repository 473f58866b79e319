#include "gram_adapter/condor/command_handler.hpp"

#include <utility>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::condor {
namespace {

/// The protocol requires a version and a date in the greeting. They do not describe this program.
constexpr std::string_view banner = "$GahpVersion: 1.0.0 Jan 01 2026 htcgrid $";
constexpr std::string_view commands =
    "ASYNC_MODE_OFF ASYNC_MODE_ON BLAH_JOB_CANCEL BLAH_JOB_REFRESH_PROXY BLAH_JOB_STATUS BLAH_JOB_SUBMIT "
    "BLAH_PING COMMANDS QUIT RESULTS VERSION";

}  // namespace

CommandHandler::CommandHandler(Write write) : write_{std::move(write)} {
    write_(fmt::format("{}\n", banner));
}

bool CommandHandler::handle(const Words& line) {
    const std::string command = line.empty() ? "" : lower_case(line.front());
    const bool has_started = start(command, line);
    const std::scoped_lock lock{mutex_};
    if (command == "results") {
        std::string text = fmt::format("S {}\n", results_.size());
        for (const std::string& result : std::exchange(results_, {})) text.append(result).append("\n");
        write_(text);
        has_announced_ = false;
    } else if (command == "commands" || command == "version") {
        write_(fmt::format("S {}\n", command == "version" ? banner : commands));
    } else if (command == "async_mode_on" || command == "async_mode_off") {
        is_asynchronous_ = command == "async_mode_on";
        write_("S\n");
        announce_results();
    } else {
        write_(has_started || command == "quit" ? "S\n" : "E\n");
    }
    return command != "quit";
}

bool CommandHandler::start(const std::string& command, const Words& line) {
    const bool has_number = line.size() >= 3 && to_integer<unsigned>(line[1]).value_or(0) > 0;
    if (!has_number || line.size() != (command == "blah_job_refresh_proxy" ? 4 : 3)) return false;
    if (command == "blah_ping") {
        broker_.ping(line[1]);
    } else if (command == "blah_job_submit") {
        broker_.submit(line[1], line[2]);
    } else if (command == "blah_job_status") {
        broker_.status(line[1], line[2]);
    } else if (command == "blah_job_cancel") {
        broker_.cancel(line[1], line[2]);
    } else if (command == "blah_job_refresh_proxy") {
        broker_.renew_proxy(line[1], line[2], line[3]);
    } else {
        return false;
    }
    return true;
}

void CommandHandler::add_result(const Words& result) {
    const std::scoped_lock lock{mutex_};
    results_.push_back(join_words(result));
    announce_results();
}

void CommandHandler::announce_results() {
    if (is_asynchronous_ && !results_.empty() && !std::exchange(has_announced_, true)) write_("R\n");
}

}  // namespace htcgrid::condor
