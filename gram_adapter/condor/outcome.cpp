#include "gram_adapter/condor/outcome.hpp"

#include <fmt/core.h>

#include "gram_adapter/condor/classad.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/explain.hpp"

namespace htcgrid::condor {
namespace {

std::string usage_of(const TaskStatus& task) {
    if (task.history.empty()) return "";
    const Attempt& last = task.history.back();
    const Timestamp ended = last.ended.value_or(Timestamp{});
    return fmt::format(";RemoteWallClockTime={:.3f};RemoteUserCpu={:.3f}",
                       in_seconds(ended - last.started.value_or(ended)),
                       in_seconds(last.cpu_time.value_or(Duration{})));
}

}  // namespace

Outcome held_because(std::string_view reason) {
    return {JobStatusCode::held,
            fmt::format("[HoldReason={}]", classad_string(fmt::format("htcgrid: {}", reason)))};
}

Outcome outcome_of(const TaskStatus& task) {
    if (task.state == TaskState::cancelled) return {JobStatusCode::removed};
    if (task.state == TaskState::done || (task.reason == Reason::exit && task.exit_code))
        return {JobStatusCode::completed, fmt::format("[ExitBySignal=false;ExitCode={}{}]",
                                                      task.exit_code.value_or(0), usage_of(task))};
    if (task.reason == Reason::signal && task.signal)
        return {JobStatusCode::completed,
                fmt::format("[ExitBySignal=true;ExitSignal={}{}]", *task.signal, usage_of(task))};
    return held_because(task.history.empty() ? "the job failed"
                                             : "the job " + describe_ending(task.history.back()));
}

}  // namespace htcgrid::condor
