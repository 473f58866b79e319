#include "libhtcgrid/json/fields.hpp"
#include "libhtcgrid/json/json_definitions.hpp"

namespace htcgrid::api {

TaskSpec parse_task(std::string_view text) {
    static_cast<void>(check_shape(text, false));
    return read_message<TaskSpec>(parse_text(text, "it"), true, "a task");
}

template std::string to_json(const AddedTasks&);
template std::string to_json(const AccountInfo&);
template std::string to_json(const Affected&);
template std::string to_json(const doctor::Report&);
template std::string to_json(const CommandExports&);
template std::string to_json(const Discovery&);
template std::string to_json(const EventList&);
template std::string to_json(const Explanation&);
template std::string to_json(const DelegationStep&);
template std::string to_json(const Exports&);
template std::string to_json(const Failure&);
template std::string to_json(const FileList&);
template std::string to_json(const FileState&);
template std::string to_json(const Draft&);
template std::string to_json(const ProgressReport&);
template std::string to_json(const ResultPage&);
template std::string to_json(const JobDescription&);
template std::string to_json(const JobList&);
template std::string to_json(const OverviewWithJobs&);
template std::string to_json(const JobStatus&);
template std::string to_json(const Link&);
template std::string to_json(const Listing&);
template std::string to_json(const ListingRequest&);
template std::string to_json(const Load&);
template std::string to_json(const Login&);
template std::string to_json(const OutputPage&);
template std::string to_json(const Overview&);
template std::string to_json(const PageAddress&);
template std::string to_json(const NamedCounts&);
template std::string to_json(const NewTasks&);
template std::string to_json(const StreamEvent&);
template std::string to_json(const Submitted&);
template std::string to_json(const TaskOutput&);
template std::string to_json(const TaskPage&);
template std::string to_json(const TaskStatus&);
template std::string to_json(const TaskUpdate&);
template std::string to_json(const TokenInfo&);
template std::string to_json(const TokenList&);
template std::string to_json(const TokenRequest&);
template std::string to_json(const IssuedTicket&);
template std::string to_json(const ParentList&);
template std::string to_json(const PartitionList&);
template std::string to_json(const PoolList&);
template std::string to_json(const PoolRequest&);
template std::string to_json(const SiteDefinition&);
template std::string to_json(const AllocationRequest&);
template std::string to_json(const QueueRules&);
template std::string to_json(const SiteExample&);
template std::string to_json(const SiteInfo&);
template std::string to_json(const SiteList&);
template std::string to_json(const TicketRequest&);
template std::string to_json(const TrialReport&);
template std::string to_json(const TrialRequest&);
template std::string to_json(const UsageList&);
template std::string to_json(const WaitRequest&);

template JobDescription parse_request(std::string);
template NewTasks parse_request(std::string);
template WaitRequest parse_request(std::string);
template TaskUpdate parse_request(std::string);
template Draft parse_request(std::string);
template ProgressReport parse_request(std::string);
template FileList parse_request(std::string);
template ListingRequest parse_request(std::string);
template LoginRequest parse_request(std::string);
template PoolRequest parse_request(std::string);
template SiteDefinition parse_request(std::string);
template AllocationRequest parse_request(std::string);
template TicketRequest parse_request(std::string);
template DelegationStep parse_request(std::string);
template TokenRequest parse_request(std::string);
template TrialRequest parse_request(std::string);

template AccountInfo parse_reply(std::string_view);
template AddedTasks parse_reply(std::string_view);
template Affected parse_reply(std::string_view);
template doctor::Report parse_reply(std::string_view);
template Explanation parse_reply(std::string_view);
template DelegationStep parse_reply(std::string_view);
template Exports parse_reply(std::string_view);
template Failure parse_reply(std::string_view);
template FileList parse_reply(std::string_view);
template FileState parse_reply(std::string_view);
template JobList parse_reply(std::string_view);
template JobStatus parse_reply(std::string_view);
template JobReport parse_reply(std::string_view);
template Link parse_reply(std::string_view);
template Listing parse_reply(std::string_view);
template Load parse_reply(std::string_view);
template OutputPage parse_reply(std::string_view);
template Overview parse_reply(std::string_view);
template Submitted parse_reply(std::string_view);
template TaskPage parse_reply(std::string_view);
template TokenInfo parse_reply(std::string_view);
template TokenList parse_reply(std::string_view);
template IssuedTicket parse_reply(std::string_view);
template ParentList parse_reply(std::string_view);
template PartitionList parse_reply(std::string_view);
template PoolList parse_reply(std::string_view);
template SiteDefinition parse_reply(std::string_view);
template QueueRules parse_reply(std::string_view);
template SiteExample parse_reply(std::string_view);
template SiteList parse_reply(std::string_view);
template UsageList parse_reply(std::string_view);

}  // namespace htcgrid::api
