// The commands for sites, their partitions, and clusters within those. Each is one function, which returns
// the exit status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/common_options.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::cli {

struct AddSiteCommand {
    SiteDefinition site;
    std::string preset_origin;  ///< The comment with which the preset says where its facts come from.
    bool json = false;
};
/// Reads a built-in preset, or a file of the same form, into the command's site.
void apply_preset(AddSiteCommand& command, const std::string& name);
int add_site(const AddSiteCommand& command);
int list_sites(const JsonOption& command);
int remove_site(const NameArgument& command);

struct ShowSiteCommand {
    std::string name;
    bool json = false;
};
int show_site(const ShowSiteCommand& command);

struct PresetsCommand {
    std::string name;
};
int show_presets(const PresetsCommand& command);

struct TestSiteCommand {
    api::TrialRequest request;
    std::optional<Duration> timeout;
    bool json = false;
};
int test_site(const TestSiteCommand& command);

struct SiteProgramCommand {
    std::string site;
    std::string program;
    bool removes = false;
};
int register_program(const SiteProgramCommand& command);

struct DiscoverCommand {
    JobDescription needs;
    std::string program;
    bool json = false;
};
int discover(const DiscoverCommand& command);

struct CopyCommand {
    std::vector<std::string> paths;  ///< The sources, and then the target.
};
int copy(const CopyCommand& command);

struct PartitionsCommand {
    bool all = false;
    std::optional<int> limit;
    bool json = false;
};
int list_partitions(const PartitionsCommand& command);

struct UsageCommand {
    std::optional<Duration> since;
    std::string site;
    api::UserChoice users;
    bool csv = false;
    bool json = false;
};
int show_usage(const UsageCommand& command);

struct TicketCommand {
    std::string file;
    api::TicketRequest request;
    std::optional<int> revoke;
};
int write_ticket(const TicketCommand& command);

struct StartClusterCommand {
    std::string recipe;
    JobDescription needs;
    std::vector<std::string> variables;
    std::optional<Duration> timeout;
    bool json = false;
};
int start_cluster(const StartClusterCommand& command);

struct ClusterEnvCommand {
    std::string cluster;
    bool json = false;
};
int show_cluster_env(const ClusterEnvCommand& command);
int list_clusters(const JsonOption& command);
int stop_cluster(const NameArgument& command);
int show_recipe(const NameArgument& command);

}  // namespace htcgrid::cli
