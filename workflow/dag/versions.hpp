// Tells whether two workflows, or two of their nodes, are the same work. libhtcgrid/model/node_version.hpp
// says what a node's version is.
#pragma once

#include "libhtcgrid/client/sources.hpp"
#include "workflow/condor/description.hpp"
#include "workflow/dag/dag.hpp"

namespace htcgrid::workflow {

/// Reads the files of nodes, each file once. It refuses nothing: that is left to whoever runs a node.
class NodeVersions {
public:
    /// The node must have its context. `environment` is the one that it is started with.
    [[nodiscard]] std::string of(const wire::Node& node, const Environment& environment);

    /// Gives each node its context and version, and the stamps of its programs. `context` is a digest of the
    /// variables that the user has given to the workflow.
    void assign(Dag& dag, std::string_view context, const Environment& environment);

    /// Returns all the submit files, sub-DAGs, scripts and programs that have been found so far.
    [[nodiscard]] std::vector<SourceFile> sources() const;

private:
    struct NodeDigest {
        std::string digest;
        bool is_complete = true;  ///< Whether all its files were there.
    };
    struct DigestBuilder;

    [[nodiscard]] NodeDigest read_node(const wire::Node& node, const Environment& environment, int depth);
    [[nodiscard]] NodeDigest read_sub_dag(const wire::Node& node, const Environment& environment, int depth);
    void add_jobs(const wire::Node& node, const Environment& environment, DigestBuilder& builder);
    void add_file(const FoundSource& file, DigestBuilder& builder);

    SubmitFileCache submit_files_{""};
    SourceFinder finder_;
    std::map<std::string, NodeDigest> sub_dags_;
    std::map<std::string, std::string> digests_;  ///< The digest of each file, by path.
    std::map<std::string, std::string> stamps_;   ///< The stamps of the last node's programs, by path.
};

/// Returns a digest of what the DAG's own files say. It leaves out the files that the nodes name.
[[nodiscard]] std::string definition_of(const Dag& dag);

/// Marks as done the nodes that an earlier run has done, except the final node, nodes whose version has
/// changed, and the descendants of any that will run. A version is absent if the earlier run recorded none.
/// Returns the names of the nodes that were done and will run again.
std::vector<std::string> keep_done_nodes(Dag& dag,
                                         const std::map<std::string, std::optional<std::string>>& done);

}  // namespace htcgrid::workflow
