// The fields of the status page's messages, and the templates of json.hpp for them.
#include "infoprovider/load_samples.hpp"
#include "libhtcgrid/json/fields.hpp"
#include "libhtcgrid/json/json_definitions.hpp"
#include "server/page/grouped_graph.hpp"
#include "server/page/messages.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(HistoryPoint, (), (at, slots, busy, throughput))
BOOST_DESCRIBE_STRUCT(History, (), (step, points))
BOOST_DESCRIBE_STRUCT(FailureGroup, (), (reason, exit_code, signal, tasks, examples, id, message, lines))
BOOST_DESCRIBE_STRUCT(JobSummary, (),
                      (command, command_label, directory, site, failures, run_times, peak_memory, longest,
                       ungrouped))
BOOST_DESCRIBE_STRUCT(FailedTasks, (), (indices, lines, next))
BOOST_DESCRIBE_STRUCT(GraphGroup, (), (name, counts, state, example))
BOOST_DESCRIBE_STRUCT(GroupedGraph, (), (groups, edges))
BOOST_DESCRIBE_STRUCT(StreamFile, (), (stream, path, site, size, problem))
BOOST_DESCRIBE_STRUCT(StreamFiles, (), (files))
BOOST_DESCRIBE_STRUCT(DescribedJob, (), (name, directory, tasks, left_out))
BOOST_DESCRIBE_STRUCT(GraphNode, (), (index, name, state))
BOOST_DESCRIBE_STRUCT(JobGraph, (), (nodes, edges, is_whole))

template <>
inline constexpr const char* json_name<&JobGraph::is_whole> = "whole";

namespace api {

template std::string to_json(const DescribedJob&);
template std::string to_json(const FailedTasks&);
template std::string to_json(const GroupedGraph&);
template std::string to_json(const History&);
template std::string to_json(const JobGraph&);
template std::string to_json(const JobSummary&);
template std::string to_json(const StreamFiles&);

}  // namespace api
}  // namespace htcgrid
