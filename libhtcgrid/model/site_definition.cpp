#include "libhtcgrid/model/site_definition.hpp"

#include <algorithm>
#include <cctype>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;
using Site = SiteDefinition;
using Text = const std::string&;

template <auto member>
void read_count(Site& site, Text text) {
    const auto count = to_integer<int>(trim(text));
    if (!count) refuse("{} is not a whole number", quote(text));
    site.*member = count.value_or(0);
}

template <auto member>
void read_duration(Site& site, Text text) {
    site.*member = parse_duration(text);
}

template <auto member>
void read_text(Site& site, Text text) {
    site.*member = text;
}

void read_resource(Site& site, Text text) {
    const auto [name, amount] = split_resource(text);
    name == gpu_resource ? read_count<&Site::gpus>(site, amount) : site.resources.assign(text);
}

template <auto member>
void read_switch(Site& site, Text text) {
    if (text != "true" && text != "false") refuse("{} is not one of: true, false", quote(text));
    site.*member = text == "true";
}

void read_omitted(Site& site, Text text) {
    for (Text name : comma_list(lower_case(text))) site.omitted.push_back(name);
}

void check_setting(const char* key, std::optional<int> count, int least, int most) {
    if (count && (*count < least || *count > most))
        refuse("{} must be a number from {} to {}", key, least, with_commas(most));
}

void check_duration(const char* key, std::optional<Duration> time, Duration least, Duration most) {
    if (time && (*time < least || *time > most))
        refuse("{} must be between {} and {}", key, format_duration(least), format_duration(most));
}

void check_texts(const Site& site) {
    std::vector<std::string> texts{site.queue,
                                   site.project,
                                   site.setup,
                                   site.starter,
                                   site.directory,
                                   site.address,
                                   site.parallel_environment,
                                   site.ssh,
                                   site.front,
                                   site.architecture,
                                   site.mpiexec};
    texts.insert(texts.end(), site.ssh_arguments.begin(), site.ssh_arguments.end());
    texts.insert(texts.end(), site.environment.begin(), site.environment.end());
    texts.insert(texts.end(), site.arguments.begin(), site.arguments.end());
    std::int64_t bytes = 0;
    for (Text text : texts) {
        if (text.find('\0') != std::string::npos) refuse("a setting cannot hold a NUL");
        bytes += std::ssize(text);
    }
    if (bytes > 64 * kibibyte)
        refuse("the limit for a site's settings is 64K", Remedy{"let setup read a file"});
    for (Text entry : site.environment) {
        const std::string_view name = std::string_view{entry}.substr(0, entry.find('='));
        if (name.empty() || name == entry || std::isdigit(static_cast<unsigned char>(name.front())) != 0 ||
            !is_alphanumeric(name, "_"))
            refuse("env must be like NAME=VALUE, and {} is not", quote(entry));
    }
}

/// A host name must be plain, because ssh takes one that begins with - for an option, and passes the name to
/// the shell of any ProxyCommand.
void check_host(const char* key, Text host) {
    if (host.starts_with('-') || host.find("@-") != std::string::npos || !is_alphanumeric(host, ".-_@:"))
        refuse("{} must be the name of a host, and {} is not", key, quote(host));
}

void check_values(const Site& site) {
    check_host("ssh", site.ssh);
    check_host("front", site.front);
    if (site.bandwidth.value_or(1) < 1) refuse("bandwidth must be above 0");
    if (trim(site.mpiexec).empty()) refuse("mpiexec must be a command");
    check_setting("nodes", site.nodes, 1, limits::nodes);
    check_setting("cores", site.cores, 1, limits::slots);
    check_setting("gpus", site.gpus, 0, limits::slots);
    if (site.resources[gpu_resource] != 0) refuse("the GPUs have a setting of their own");
    check_offered(site.offered());
    check_setting("max_partitions", site.max_partitions, 1, limits::partitions);
    check_setting("max_per_user", site.max_per_user, 1, limits::partitions);
    check_setting("max_nodes", site.max_nodes, 1, limits::nodes);
    check_duration("time", site.time, 10s, limits::time);
    check_duration("idle", site.idle, 0s, limits::time);
    check_duration("fill", site.fill, 0s, limits::time);
    check_duration("poll", site.poll, 100ms, 1h);
    check_duration("patience", site.patience, 1s, 1h);
    if (site.memory && (*site.memory < mebibyte || *site.memory > limits::node_memory))
        refuse("memory must be between 1M and {}", format_size(limits::node_memory));
    const double hours = site.core_hours.value_or(1);
    if (const bool is_sane = hours > 0 && hours < 1e12; !is_sane)
        refuse("core_hours must be a number above 0");
    check_scheduler_options({site.qos, site.constraint, site.reservation});
    for (Text name : site.omitted) {
        if (!is_listed(name, submit_option_names))
            refuse("omit takes the names that 'htcgrid site show' lists, and {} is none of: {}", quote(name),
                   replace_all(submit_option_names, " ", ", "));
    }
    check_texts(site);
}

/// Checks the values after each setting is read, so that an error points at the setting that caused it.
template <void (*read)(Site&, Text)>
void checked(Site& site, Text text) {
    read(site, text);
    check_values(site);
}

constexpr auto settings = std::to_array<SiteSetting>({
    {"scheduler", "KIND", scheduler_list,
     [](Site& site, Text text) { site.scheduler = parse_scheduler(text); }},
    {"queue", "NAME",
     "The scheduler's queue, which some schedulers call a partition (default: the scheduler's default queue)",
     checked<read_text<&Site::queue>>},
    {"project", "NAME", "The account to charge for jobs that name no project",
     checked<read_text<&Site::project>>},
    {"qos", "NAME", "The quality of service for jobs that give no --qos", checked<read_text<&Site::qos>>},
    {"constraint", "TEXT", "The features that the nodes must have, for jobs that give no --constraint",
     checked<read_text<&Site::constraint>>},
    {"reservation", "NAME", "The reservation for jobs that give no --reservation",
     checked<read_text<&Site::reservation>>},
    {"nodes", "N", "The number of nodes in each partition (default: 1)", checked<read_count<&Site::nodes>>},
    {"cores", "N", "The cores to ask for on each node (default: as many as the tasks can use)",
     checked<read_count<&Site::cores>>},
    {"whole_nodes", nullptr, "Always ask for whole nodes, which no other batch job shares",
     read_switch<&Site::takes_whole_nodes>},
    {"memory", "SIZE", "The memory to ask for on each node (default: in proportion to the cores)",
     checked<+[](Site& site, Text text) { site.memory = parse_size(text); }>},
    {"gpus", "N", "The GPUs to ask for on each node (default: 0)", checked<read_count<&Site::gpus>>},
    {"resource", "NAME=AMOUNT", "A named resource that each node offers, such as fpga=2 (repeatable)",
     checked<read_resource>, true},
    {"time", "TIME", "The time limit of each partition (default: 1h, or the queue's limit if that is less)",
     checked<read_duration<&Site::time>>},
    {"max_partitions", "N", "The most partitions that may be queued or running at once (default: 10)",
     checked<read_count<&Site::max_partitions>>},
    {"max_per_user", "N", "The most partitions that may be queued or running at once for one user",
     checked<read_count<&Site::max_per_user>>},
    {"max_nodes", "N", "The most nodes that one job may ask for with --nodes (default: the queue's limit)",
     checked<read_count<&Site::max_nodes>>},
    {"core_hours", "N", "A budget of core-hours for all of the site's partitions together",
     checked<+[](Site& site, Text text) { site.core_hours = parse_number(text); }>},
    {"idle", "TIME", "Release a partition that has had no task for this long (default: 1m)",
     checked<read_duration<&Site::idle>>},
    {"fill", "TIME",
     "Submit only as many partitions as the waiting tasks can keep busy for this long. A smaller value "
     "finishes sooner, but "
     "leaves more cores idle (default: 40 times a task's length, from 10m to 4h)",
     checked<read_duration<&Site::fill>>},
    {"shared", nullptr, "Run the tasks of all users and projects in the same partitions (site mode only)",
     read_switch<&Site::is_shared>},
    {"env", "NAME=VALUE",
     "An environment variable for the scheduler's commands and the launchers (repeatable)",
     checked<+[](Site& site, Text text) { site.environment.push_back(text); }>, true},
    {"arg", "WORD",
     "An extra argument for the scheduler's submit command, as in --arg=--nice=10 (repeatable)",
     checked<+[](Site& site, Text text) { site.arguments.push_back(text); }>, true},
    {"omit", "NAME",
     "Leave one of htcgrid's own options, such as memory, out of the submit command. 'htcgrid site show' "
     "lists them (repeatable)",
     checked<read_omitted>, true},
    {"setup", "SCRIPT", "Shell commands to run first on each node, such as 'module load blast'",
     checked<read_text<&Site::setup>>},
    {"starter", "COMMAND",
     "A command that runs its arguments once on each node (default: the scheduler's own, such as srun)",
     checked<read_text<&Site::starter>>},
    {"pe", "NAME", "The parallel environment, for a scheduler that has them (default: mpi)",
     checked<read_text<&Site::parallel_environment>>},
    {"directory", "DIR",
     "A directory for the partitions' scripts and logs, which the nodes must be able to see (default: batch/ "
     "in $HTCGRID_HOME)",
     checked<read_text<&Site::directory>>},
    {"address", "HOST",
     "The host name or address by which the nodes reach this machine (default: its host name)",
     checked<read_text<&Site::address>>},
    {"poll", "TIME",
     "How often to ask the scheduler for the state of the batch jobs. After a change it is asked sooner "
     "(default: 30s)",
     checked<read_duration<&Site::poll>>},
    {"patience", "TIME",
     "A timeout. It limits each scheduler command, the wait for a new batch job to appear in the queue, and "
     "the wait for its nodes to connect (default: 1m)",
     checked<read_duration<&Site::patience>>},
    {"ssh", "[USER@]HOST",
     "Reach the scheduler through ssh to this login node. No shared file system is needed",
     checked<read_text<&Site::ssh>>},
    {"ssh_arg", "WORD", "An extra argument for ssh, as in --ssh-arg=-p2222 (repeatable)",
     checked<+[](Site& site, Text text) { site.ssh_arguments.push_back(text); }>, true},
    {"front", "HOST",
     "With --ssh and without --address: the name by which the nodes reach the login node (default: its host "
     "name)",
     checked<read_text<&Site::front>>},
    {"architecture", "NAME",
     "The processor architecture of the nodes, such as aarch64 (default: that of the login node)",
     checked<read_text<&Site::architecture>>},
    {"bandwidth", "RATE",
     "The data rate to other sites that coupled jobs can rely on, such as 100M/s (default: unlimited)",
     checked<+[](Site& site, Text text) { site.bandwidth = parse_rate(text); }>},
    {"mpiexec", "COMMAND",
     "The command that starts an MPI program of a coupled job. It is given -n N (default: mpiexec)",
     checked<read_text<&Site::mpiexec>>},
    {"program", "NAME[@VERSION]=PATH[;SETUP]",
     "Register a program that is installed at the site, like 'htcgrid site program' (repeatable)",
     [](Site& site, Text text) { put_program(site.programs, parse_installed_program(text)); }, true},
});

}  // namespace

Amounts SiteDefinition::offered() const {
    Amounts all = resources;
    all.set(gpu_resource, gpus * whole_amount);
    return all;
}

bool SiteDefinition::omits(std::string_view option) const {
    return std::ranges::count(omitted, option) > 0;
}

std::string_view SiteDefinition::unusable_option(const SchedulerOptions& options) const {
    using Option = std::pair<std::string_view, std::string_view>;
    for (const auto& [option, value] : {Option{"qos", options.qos}, Option{"constraint", options.constraint},
                                        Option{"reservation", options.reservation}}) {
        if (!value.empty() && (omits(option) || !is_listed(option, traits().options))) return option;
    }
    return "";
}

std::span<const SiteSetting> site_settings() {
    return settings;
}

std::map<std::string, std::function<void(const std::string&)>> site_setting_readers(SiteDefinition& site) {
    std::map<std::string, std::function<void(Text)>> readers;
    for (const SiteSetting& setting : settings)
        readers[fmt::format("{}{}", setting.key, setting.is_list ? "[]" : "")] = [&](Text text) {
            setting.read(site, text);
        };
    return readers;
}

void check_site_name(const std::string& name) {
    if (name.empty() || name.size() > 60 || name.starts_with('.') || !is_alphanumeric(name, ".-_"))
        refuse("a site's name is up to 60 letters, digits and . - _, and {} is not", quote(name));
}

void validate(const SiteDefinition& site) {
    check_site_name(site.name);
    if (const std::string name = lower_case(site.name);
        name == local_site || name == manual_site || name == default_queue)
        refuse("the names local, manual and default are reserved", Remedy{"choose another"});
    check_values(site);
    if (!site.directory.empty() && !site.directory.starts_with('/') && !site.directory.starts_with("~/"))
        refuse("directory must begin with / or ~/");
    check_catalogue(site.programs);
    if (site.ssh.empty() && !site.ssh_arguments.empty())
        refuse("ssh_arg is for a site with ssh", Remedy{"give ssh too, or leave ssh_arg out"});
    if (!site.is_tunnelled() && !site.front.empty()) refuse("front is for a site with ssh and no address");
    if (!site.scheduler) refuse("scheduler is needed: {}", settings.front().help);
    const Scheduler kind = *site.scheduler;
    if (!site.cores && site.traits().needs_cores)
        refuse("cores is needed for {}", name_of(kind), Remedy{"give the number of cores in a node"});
    if (const auto option = site.unusable_option({site.qos, site.constraint, site.reservation});
        !option.empty())
        refuse("{} cannot be given to {}{}", option, name_of(kind),
               site.omits(option) ? " while it is omitted" : "", Remedy{"leave it out"});
    if (site.traits().sends_files &&
        (site.nodes > 1 || !site.starter.empty() || site.is_shared || site.takes_whole_nodes))
        refuse("a partition of {} is a part of one node", name_of(kind),
               Remedy{"leave out nodes, whole_nodes, starter and shared"});
    if (site.traits().starts_each_core && (site.cores || !site.starter.empty() || site.is_shared))
        refuse("{} starts a launcher on each core by itself", name_of(kind),
               Remedy{"leave out cores, starter and shared"});
}

void check_suits_mode(const SiteDefinition& site, bool is_site_mode) {
    if (site.is_shared && !is_site_mode) refuse("shared is for site mode: a personal gateway has one user");
    if (!site.ssh.empty() && is_site_mode)
        refuse("ssh is for personal mode, where the connection and the remote account are the user's own");
    if (!site.address.empty() && is_site_mode)
        refuse(
            "address is for personal mode: in site mode, the setting dispatchers gives the addresses that "
            "the nodes connect to");
}

}  // namespace htcgrid
