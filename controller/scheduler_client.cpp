#include "controller/scheduler_client.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "controller/batch_script.hpp"
#include "controller/submit_command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::controller {
namespace {

constexpr const char* default_path = "/usr/local/bin:/usr/bin:/bin";

bool could_not_run(const CommandResult& result) {
    return result.status >= 125 && result.status <= 127;
}

Account account_named(const std::string& name, const Account& own) {
    const auto account = name == own.name ? own : find_account(name);
    if (!account) fail(ErrorKind::forbidden, "there is no account {} on {}", quote(name), host_name());
    return *account;
}

/// A site may name another launcher, such as the static one, for nodes that lack ours or its libraries.
std::string named_launcher(const SiteDefinition& site) {
    constexpr std::string_view variable = "HTCGRID_LAUNCHER=";
    std::string named;
    for (const std::string& entry : site.environment) {
        if (entry.starts_with(variable)) named = entry.substr(variable.size());
    }
    return named;
}

std::string as_option(Duration time) {
    return fmt::format("{}ms", in_milliseconds(time));
}

}  // namespace

SchedulerClient::SchedulerClient(SiteDefinition site, BatchPaths paths, std::stop_token stop)
    : site_{std::move(site)},
      driver_{driver_for(site_)},
      paths_{std::move(paths)},
      stop_{std::move(stop)},
      remote_{site_.ssh.empty() ? nullptr : std::make_unique<FrontEnd>(site_, paths_.connections, stop_)} {}

const std::string& SchedulerClient::account_of(const PartitionInfo& partition) const {
    return partition.group.owner ? *partition.group.owner : own_.name;
}

BatchPaths SchedulerClient::paths_of(const std::string& account) const {
    BatchPaths paths = remote_ ? BatchPaths{} : paths_;
    if (!site_.directory.empty()) {
        paths.scripts =
            fs::path{site_.directory} / ("htcgrid-" + (remote_ ? remote_->login_info().user : account));
        paths.overflow = paths.scripts + "/output";
    }
    for (std::string* const path : {&paths.scripts, &paths.overflow}) {
        if (path->starts_with("~/"))
            path->replace(0, 1, remote_ ? remote_->login_info().home : account_named(account, own_).home);
    }
    return paths;
}

std::string SchedulerClient::directory_for(const PartitionInfo& partition) const {
    return fs::path{paths_of(account_of(partition)).scripts} / partition.tag;
}

std::string SchedulerClient::architecture() const {
    if (!site_.architecture.empty()) return printable(site_.architecture);
    return remote_ ? remote_->login_info().architecture : machine_type();
}

std::string SchedulerClient::launcher() const {
    if (std::string named = named_launcher(site_); !named.empty()) return named;
    if (remote_) return remote_->install_launcher(paths_of(own_.name).scripts);
    return site_.traits().sends_files ? portable_launcher() : sibling_program("htcgrid-launcher");
}

std::vector<Address> SchedulerClient::addresses_for_nodes(std::vector<Address> dispatchers,
                                                          std::span<const PartitionInfo> partitions) const {
    if (!site_.is_tunnelled()) return dispatchers;
    if (const auto open = remote_->tunnel()) return {*open};
    const Address relay = remote_->open_tunnel(launcher(), dispatchers.at(0).port);
    std::vector<std::string> directories;
    for (const PartitionInfo& partition : partitions) {
        if (!partition.directory.empty()) directories.push_back(partition.directory);
    }
    const CommandResult result =
        run(own_.name, {"sh", "-s"}, "/", redirect_script(directories, to_string(relay)));
    if (result.status == 0) return {relay};
    close_tunnel();
    fail(ErrorKind::unavailable, "its launchers cannot be redirected to the new tunnel: {}",
         failure_message({"sh"}, result));
}

void SchedulerClient::close_tunnel() const {
    if (remote_) remote_->close_tunnel();
}

/// PATH is the only variable that the command inherits from us.
CommandResult SchedulerClient::run(const std::string& account, Argv words, std::string directory,
                                   std::string input) const {
    if (remote_) return remote_->run(words, directory, input);
    Environment variables{{"PATH", environment_variable("PATH").value_or(default_path)},
                          {"HOME", account_named(account, own_).home},
                          {"USER", account},
                          {"LOGNAME", account},
                          {site_commands_variable, "1"}};
    for (const std::string& entry : site_.environment)
        variables[entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
    variables["PATH"] += fmt::format(":{}", default_path);
    Command command{.words = std::move(words),
                    .user = account == own_.name ? "" : account,
                    .directory = std::move(directory),
                    .input = std::move(input),
                    .timeout = site_.patience};
    for (const auto& [name, value] : variables)
        command.environment.push_back(fmt::format("{}={}", name, value));
    return run_command(command, stop_);
}

std::string SchedulerClient::failure_message(const Argv& words, const CommandResult& result) const {
    const std::string& program = words.front() == "sh" && words.size() > 3 ? words[3] : words.front();
    if (result.has_timed_out)
        return fmt::format("{} gave no answer within {}", program, format_duration(site_.patience));
    const std::string output = summarize_output(result.out + "\n" + result.err);
    if (result.status == 127) return output + "; say where the scheduler's commands are with --env PATH=...";
    return output.empty() ? fmt::format("{} exited with status {}", program, result.status) : output;
}

std::string SchedulerClient::output_of(const std::string& account, const Argv& words) const {
    CommandResult result = run(account, words);
    const bool is_denied = could_not_run(result) && result.err.starts_with(switch_program);
    if (result.status != 0)
        fail(is_denied ? ErrorKind::forbidden : ErrorKind::unavailable, "{}", failure_message(words, result));
    return std::move(result.out);
}

std::map<std::string, std::string> SchedulerClient::drained_nodes() const {
    if (driver_.list_drained == nullptr) return {};
    return driver_.read_drained(output_of(own_.name, driver_.list_drained()));
}

std::optional<QueueDescription> SchedulerClient::describe() {
    static_cast<void>(list(own_.name));
    if (driver_.describe == nullptr) return QueueDescription{};
    // Some sites keep their queues' description from users.
    const CommandResult description = run(own_.name, driver_.describe());
    if (description.status != 0 || trim(description.out).empty()) {
        if (description.has_timed_out) refuse("{}", failure_message(driver_.describe(), description));
        if (site_.cores || site_.traits().orders_unknown_nodes) return std::nullopt;
        refuse("{}. Set the site's 'cores' to the number of cores in a node",
               failure_message(driver_.describe(), description));
    }
    QueueDescription shape;
    const auto read_queue = [&](const std::string& queue) {
        shape = driver_.read_description(queue, description.out);
    };
    const std::string chosen =
        driver_.queue_in_arguments == nullptr ? "" : driver_.queue_in_arguments(site_.arguments);
    // The arguments may also choose another cluster, whose queues the description does not list.
    if (chosen.empty() || error_from([&] { read_queue(chosen); })) read_queue(site_.queue);
    if (driver_.describe_details != nullptr)
        driver_.read_details(shape, run(own_.name, driver_.describe_details(shape.name)).out);
    has_details_ = shape.has_details;
    // A site that asks for memory in its own way gets an amount that only its launchers can tell.
    for (const SubmitOption& option : driver_.submit({.site = site_}).options) {
        if (option.name != "memory" || keeps_option(site_, option)) continue;
        shape.shares_nodes = false;
        if (!site_.omits("memory")) shape.memory.reset();
    }
    return shape;
}

/// A wrapper that only imitates a scheduler's commands might run the job that it was asked to check.
bool SchedulerClient::can_check_jobs() const {
    return !driver_.check_only.empty() && (driver_.describe_details == nullptr || has_details_);
}

PartitionInfo SchedulerClient::sample_partition(const SiteInfo& site, std::string tag) const {
    PartitionInfo partition{.tag = std::move(tag),
                            .nodes = partition_nodes(site, {}),
                            .cores = site.node.cores,
                            .time_limit = site.time_limit};
    if (!site_.is_shared) partition.group.owner = own_.name;
    partition.directory = directory_for(partition);
    return partition;
}

std::optional<std::string> SchedulerClient::find_refusal(const SiteInfo& site, int nodes,
                                                         Duration time) const {
    PartitionInfo partition = sample_partition(site, "htccheck" + random_token().substr(0, 7));
    partition.nodes = nodes;
    partition.time_limit = time;
    BatchRequest request = request_for(site, partition);
    request.site.omitted.emplace_back("check");  // The words for checking take its place.
    install_files(own_.name, request, "");
    const Argv words = submit_words(request, driver_.check_only);
    const CommandResult result = run(own_.name, words, partition.directory);
    if (const auto handle = handle_in(driver_, result)) cancel(own_.name, *handle);
    clean_up(partition);
    if (could_not_run(result)) refuse("{}", failure_message(words, result));
    if (result.status == 0 || !is_sure_refusal(driver_, result)) return std::nullopt;
    return failure_message(words, result);
}

api::SiteExample SchedulerClient::example() const {
    const BatchRequest request = request_for(resolved_, sample_partition(resolved_, "htc000000000000"));
    api::SiteExample example{.command = submit_words(request),
                             .job_script = job_script(request),
                             .node_script = node_script(request)};
    for (SubmitOption& option : driver_.submit(request).options) {
        if (!option.words.empty())
            example.options.push_back(
                {std::string{option.name}, std::move(option.words), keeps_option(site_, option)});
    }
    return example;
}

std::vector<BatchJob> SchedulerClient::list(const std::string& account) const {
    return driver_.read_listing(
        output_of(account, driver_.list(remote_ ? remote_->login_info().user : account)));
}

BatchRequest SchedulerClient::request_for(const SiteInfo& site, const PartitionInfo& partition) const {
    const PartitionGroup& group = partition.group;
    const bool is_part = site.rules.divides_nodes && partition.cores < site.node.cores;
    BatchRequest request{
        .site = site.definition.value_or(site_),
        .tag = partition.tag,
        .project = group.project.value_or("").empty() ? site_.project : group.project.value_or(""),
        .directory = partition.directory,
        .nodes = partition.nodes,
        .cores = partition.cores,
        .mode = group.mode.value_or(NodeMode::vn),
        .time = partition.time_limit.value_or(Duration{}),
        .begin = partition.begin,
        .begins_in = std::max(partition.begin.value_or(Timestamp{}) - time_now(), Duration{}),
        .options = SchedulerOptions::from_text(group.scheduler_options),
        .is_whole_node =
            site_.takes_whole_nodes || partition.placement == Placement::own || (!site_.cores && !is_part),
        .needs_whole_cores = is_part && site.rules.has_threads,
        .memory = site_.memory,
        .node_memory = site.node.memory};
    if (const std::int64_t share = site.part_of_node(partition.cores).memory; is_part && share >= mebibyte)
        request.memory = share;
    if (partition.placement == Placement::own) {
        request.ranks = partition.ranks;
        request.cores_per_rank = partition.cores_per_rank;
    }
    if (site_.traits().sends_files) request.launcher_to_send = launcher();
    request.launcher = launcher_words(site, partition, request);
    return request;
}

Argv SchedulerClient::launcher_words(const SiteInfo& site, const PartitionInfo& partition,
                                     const BatchRequest& request) const {
    const auto& owner = partition.group.owner;
    const bool is_sent = site_.traits().sends_files;
    Argv words{is_sent ? path_on_node(request, launcher_file) : launcher(), "--start-patience",
               as_option(site_.patience), "--patience",
               as_option(std::max<Duration>(site_.idle, std::chrono::minutes{15}))};
    const auto add = [&](const Argv& more) { words.insert(words.end(), more.begin(), more.end()); };
    if (!is_sent) add({"--overflow", owner ? paths_of(*owner).overflow : paths_.overflow});
    const std::int64_t memory =
        request.memory.value_or(site_.cores || site.is_guessed ? 0 : site.node.memory);
    if (memory > 0) add({"--memory", fmt::format("{}B", memory)});
    // A whole node may have more cores than the site wants, and a scheduler may count each of their threads.
    if (!site_.traits().tells_cores || (site_.takes_whole_nodes && site_.cores) ||
        (site.rules.has_threads && !site_.cores))
        add({"--slots", std::to_string(partition.cores)});
    // A scheduler that was not asked for the GPUs does not say which are ours.
    add(resource_options(site_.omits(gpu_resource) ? site_.offered() : site_.resources));
    if (!owner) add({"--shared"});
    if (partition.placement == Placement::own) add({"--lead"});
    // Ranks on the other nodes must see the task's files too.
    if (partition.placement == Placement::own && partition.nodes > 1) add({"--scratch", partition.directory});
    add({path_on_node(request, ticket_file)});
    return words;
}

void SchedulerClient::install_files(const std::string& account, const BatchRequest& request,
                                    const std::string& ticket) const {
    const CommandResult made = run(account, {"sh", "-s"}, "/", install_script(request, ticket));
    if (made.status != 0) refuse("its files could not be written: {}", failure_message({"sh"}, made));
}

SubmitOutcome SchedulerClient::submit(const PartitionInfo& partition, const Ticket& ticket) const {
    const std::string& account = account_of(partition);
    Argv words;
    try {
        const BatchRequest request = request_for(resolved_, partition);
        words = submit_words(request);
        install_files(account, request, ticket_text(ticket));
    } catch (const Error& error) {
        if (stop_.stop_requested()) throw;
        return {.failure = error.what()};
    }
    const CommandResult result = run(account, words, partition.directory);
    if (auto handle = handle_in(driver_, result)) return {.handle = std::move(handle)};
    return {.failure = failure_message(words, result),
            .is_in_doubt = !is_sure_refusal(driver_, result) && !could_not_run(result)};
}

void SchedulerClient::cancel(const std::string& account, const std::string& handle) const {
    const Argv words = driver_.cancel(handle);
    if (const CommandResult result = run(account, words); result.status != 0)
        log::warn("site {}: cannot cancel {}: {}", site_.name, handle, failure_message(words, result));
}

std::string SchedulerClient::explain(const std::string& account, const BatchJob& job) const {
    const std::string more =
        driver_.explain == nullptr ? "" : summarize_output(run(account, driver_.explain(job.handle)).out);
    return more.empty() ? job.reason : more;
}

std::string SchedulerClient::log_tail(const PartitionInfo& partition) const {
    const std::string script = fmt::format("tail -q -c 4000 {} ./*.output ./*.error", log_file);
    return summarize_output(run(account_of(partition), {"sh", "-c", script}, partition.directory).out);
}

void SchedulerClient::clean_up(const PartitionInfo& partition) const {
    if (fs::path{partition.directory}.filename() != partition.tag) return;
    static_cast<void>(run(account_of(partition), {"rm", "-rf", "--", partition.directory}));
}

}  // namespace htcgrid::controller
