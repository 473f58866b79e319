// Translates a job's state and faults into WS-GRAM's XML.
#include <algorithm>

#include "gram_adapter/language/gram_job.hpp"
#include "gram_adapter/ws/call.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::ws {
namespace {

using xml::add_element;
using xml::Node;

struct FaultDetails {
    std::string_view element;
    std::string_view state;
    gram::Code code{};
    std::vector<std::pair<std::string_view, std::string>> fields{};
};

FaultDetails describe_stage_fault(const JobFault& fault, gram::Code code) {
    constexpr std::array states{"StageIn", "", "StageOut", "CleanUp"};
    constexpr std::array attributes{"fileStageIn", "", "fileStageOut", "fileCleanUp"};
    const auto stage = static_cast<std::size_t>(fault.stage);
    const Transfer transfer = fault.transfer.value_or(Transfer{});
    return {"faults:stagingFault",
            states.at(stage),
            code,
            {{"faults:attribute", attributes.at(stage)},
             {"faults:source", transfer.from},
             {"faults:destination", transfer.to}}};
}

FaultDetails describe_fault(const JobFault& fault, const Milestones& milestones) {
    if (fault.unmet) {
        return {"faults:unsupportedFeatureFault",
                "Unsubmitted",
                gram::Code::unknown_attribute,
                {{"faults:attribute", "holdState"}, {"faults:feature", *fault.unmet}}};
    }
    const gram::Code code = gram_error_code(fault.stage, fault.reason);
    const char* const state =
        std::ranges::count(milestones, Milestone{Phase::active}) > 0 ? "Active" : "Pending";
    if (fault.reason >= Reason::cancelled)
        return {"faults:fault", fault.stage == Stage::run ? state : describe_stage_fault(fault, code).state,
                code};
    if (fault.stage != Stage::run) return describe_stage_fault(fault, code);
    if (fault.bad_path) {
        return {fault.is_path_forbidden ? "faults:filePermissionsFault" : "faults:invalidPathFault",
                state,
                code,
                {{"faults:attribute", fault.bad_path->first}, {"faults:path", fault.bad_path->second}}};
    }
    const char* attribute = fault.reason == Reason::time_limit ? "maxWallTime" : "executable";
    if (fault.reason == Reason::out_of_memory) attribute = "maxMemory";
    return {"faults:executionFailedFault", state, code, {{"faults:attribute", attribute}}};
}

}  // namespace

Node add_base_fault(Node parent, std::string_view name, std::string_view description,
                    std::optional<Timestamp> at) {
    const Node fault = add_element(parent, name);
    add_element(fault, "wsbf:Timestamp", format_utc(at.value_or(time_now())));
    add_element(fault, "wsbf:Description", description);
    return fault;
}

void add_job_fault(Node parent, const Progress& progress) {
    const JobFault fault =
        progress.fault.value_or(JobFault{.description = "the job failed, and has been retried since"});
    const FaultDetails details = describe_fault(fault, progress.milestones);
    const std::string description = fault.unmet ? gram::why_not_held_at(*fault.unmet) : fault.description;
    const Node element =
        add_base_fault(add_element(parent, "faults:fault"), details.element, description, fault.at);
    add_element(element, "faults:stateWhenFailureOccurred", details.state);
    add_element(element, "faults:command", fault.stage == Stage::run ? "submit" : name_of(fault.stage));
    add_element(element, "faults:gt2ErrorCode", std::to_string(static_cast<int>(details.code)));
    for (const auto& [name, value] : details.fields) add_element(element, name, value);
}

void add_state_message(Node parent, const Milestone& milestone, const Progress& progress) {
    const Node message = add_element(parent, "job:stateChangeNotificationMessage");
    add_element(message, "types:state", name_of(milestone.phase));
    if (milestone.phase == Phase::failed) add_job_fault(message, progress);
    add_element(message, "types:exitCode",
                std::to_string(milestone.phase > Phase::active ? progress.exit_code.value_or(0) : 0));
    add_element(message, "types:holding", milestone.is_holding ? "true" : "false");
}

}  // namespace htcgrid::ws
