#include "gram_adapter/gram5/states.hpp"

#include <fmt/core.h>

#include "gram_adapter/gram5/call.hpp"

namespace htcgrid::gram5 {
namespace {

State state_of(Phase phase) {
    using enum State;
    constexpr std::array states{stage_in, pending, active, stage_out, stage_out, done, failed};
    return states.at(static_cast<std::size_t>(phase));
}

Code code_of(const JobFault& fault) {
    if (fault.stage == Stage::stage_in && fault.transfer)
        return gram::rsl::code_for_failed_stage_in(*fault.transfer);
    if (!fault.bad_path) return gram_error_code(fault.stage, fault.reason);
    const std::string& attribute = fault.bad_path->first;
    if (attribute == "directory") return Code::no_directory;
    if (attribute == "stdin") return Code::no_stdin;
    if (attribute == "stdout") return Code::cannot_write_stdout;
    if (attribute == "stderr") return Code::cannot_write_stderr;
    return fault.is_path_forbidden ? Code::not_executable : Code::no_executable;
}

}  // namespace

GramStatus status_at(const Milestone& milestone, const store::GridJob& job, const Progress& progress) {
    if (job.awaits_commit) {
        if (!milestone.is_final()) return {State::unsubmitted};
        return {State::failed, Code::commit_timed_out, "its commit did not come in time"};
    }
    if (milestone.is_holding) return {State::suspended};
    if (milestone.phase != Phase::failed) return {state_of(milestone.phase)};
    const JobFault fault =
        progress.fault.value_or(JobFault{.description = "it failed, and has been retried since"});
    return {State::failed, code_of(fault), fault.description};
}

unsigned milestones_in(unsigned states) {
    unsigned milestones = 0;
    for (const Phase phase :
         {Phase::stage_in, Phase::pending, Phase::active, Phase::stage_out, Phase::done, Phase::failed}) {
        if ((states & static_cast<unsigned>(state_of(phase))) != 0) milestones |= store::bit_of({phase});
    }
    return milestones;
}

gram::Notification compose_callback(const store::DueCallback& callback, const store::GridJob& job,
                                    const Progress& progress) {
    GramStatus status = status_at(callback.milestone, job, progress);
    // A job whose commit never came passes through PENDING on its way out.
    if (status.state == State::unsubmitted) status.state = State::pending;
    if (status.state == State::done && job.lost_stream) {
        status = {
            State::failed,
            job.lost_stream == Stream::out ? Code::cannot_write_stdout : Code::cannot_write_stderr,
            fmt::format("its {} could not be sent: {}", name_of(*job.lost_stream), job.loss.value_or(""))};
    }
    BodyWriter body;
    body.plain("job-manager-url", callback.subscription.consumer.context)
        .number("status", static_cast<int>(status.state))
        .number("failure-code", static_cast<int>(status.failure));
    if (status.state == State::done) body.quoted("exit-code", std::to_string(progress.exit_code.value_or(0)));
    if (status.state == State::failed) body.quoted("gt3-failure-message", status.explanation);
    if (const auto transfer = progress.fault ? progress.fault->transfer : std::nullopt;
        transfer && callback.milestone.is_final())
        body.quoted("gt3-failure-source", transfer->from).quoted("gt3-failure-destination", transfer->to);
    // Content-Type must come straight after Host, so libcurl's Accept header is removed.
    return {{"Accept:", fmt::format("Content-Type: {}", content_type)}, add_versions(body).finish()};
}

}  // namespace htcgrid::gram5
