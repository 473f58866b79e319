#include "workflow/batch/slurm.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>

#include <fmt/format.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::workflow {
namespace {

// Every option of sbatch is in one of the next lists.

constexpr std::string_view honoured_options =
    "A,account= a,array= D,chdir= comment= container-image= container-mounts= cpus-per-gpu= c,cpus-per-task= "
    "d,dependency= m,distribution= "
    "e,error= "
    "exclusive? export= get-user-env? gpu-bind= G,gpus= gpus-per-node= gpus-per-socket= gpus-per-task= gres= "
    "H,hold "
    "i,input= J,job-name= L,licenses= mem= mem-per-cpu= mem-per-gpu= mincpus= nice? no-requeue N,nodes= "
    "n,ntasks= "
    "ntasks-per-gpu= ntasks-per-node= open-mode= o,output= O,overcommit p,partition= propagate? signal= "
    "tasks-per-node= t,time= workdir=";

/// These are for the command itself, or ask for what htcgrid does anyway.
constexpr std::string_view silent_options =
    "h,help hint= ignore-pbs kill-on-invalid-dep= ntasks-per-core= parsable Q,quiet requeue test-only "
    "threads-per-core= usage use-min-nodes v,verbose V,version W,wait wait-all-nodes= wckey= wrap=";

/// These change when or how fast a job runs, or who is told of it.
constexpr std::string_view ignored_options =
    "acctg-freq= cluster-constraint= contiguous S,core-spec= cpu-freq= delay-boot= gpu-freq= gres-flags= "
    "mail-type= "
    "mail-user= mcs-label= mem-bind= network= k,no-kill? s,oversubscribe power= prefer= priority= profile= "
    "reboot "
    "spread-job switches= thread-spec= time-min= tmp=";

/// These describe the nodes. Without a number of tasks, they imply one that depends on the hardware.
constexpr std::string_view socket_options =
    "cores-per-socket= B,extra-node-info= ntasks-per-socket= sockets-per-node=";

/// Only a site whose partitions are ordered with one of these can honour it.
constexpr std::string_view site_options =
    "batch= M,clusters= C,constraint= x,exclude= F,nodefile= w,nodelist= q,qos= reservation=";

struct RefusedOptions {
    std::string_view syntax;
    std::string_view remedy;
};

constexpr auto refused_options = std::to_array<RefusedOptions>({
    {"b,begin=", release_later},
    {"bb= bbf=", "copy the files in the script"},
    {"container= container-name= container-workdir=",
     "use --container-image, --container-mounts and --chdir"},
    {"deadline=", "cancel the job at that time"},
    {"export-file=", "use --export"},
    {"gid= uid=", "submit the job from that account"},
});

/// The options that a variable can give. Its name is SBATCH_ and then the option's, or the name after a
/// colon.
constexpr std::string_view options_with_variables =
    "account array:ARRAY_INX batch clusters constraint container cpus-per-gpu distribution error exclusive "
    "export "
    "get-user-env gpu-bind gpus gpus-per-node gpus-per-task gres hint ignore-pbs input job-name "
    "mem:MEM_PER_NODE "
    "mem-per-cpu mem-per-gpu no-requeue open-mode output overcommit partition qos requeue reservation signal "
    "threads-per-core time:TIMELIMIT wait";

/// The script sees the value of each of these, in a variable that is named in the same way after SLURM_.
constexpr std::string_view restated_options =
    "account:JOB_ACCOUNT cpus-per-gpu cpus-per-task dependency:JOB_DEPENDENCY distribution gpu-bind gpus "
    "gpus-per-node gpus-per-socket gpus-per-task hint ntasks-per-core ntasks-per-gpu ntasks-per-node "
    "ntasks-per-socket qos:JOB_QOS reservation:JOB_RESERVATION threads-per-core";

struct OptionVariable {
    std::string_view option;
    std::string variable;
};

std::vector<OptionVariable> variables_of_options(std::string_view list, std::string_view prefix) {
    std::vector<OptionVariable> pairs;
    for (const std::string_view entry : split(list, ' ')) {
        const std::vector<std::string_view> names = split(entry, ':');
        std::string variable{prefix};
        for (const unsigned char letter : names.back())
            variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
        pairs.push_back({names.front(), std::move(variable)});
    }
    return pairs;
}

std::vector<Option> options_in_variables(const Environment& variables) {
    std::vector<Option> options;
    for (const auto& [name, variable] : variables_of_options(options_with_variables, "SBATCH_")) {
        const auto found = variables.find(variable);
        if (found == variables.end()) continue;
        const std::string& value = found->second;
        const bool is_flag = is_listed(name, "ignore-pbs no-requeue overcommit requeue wait");
        const bool is_on =
            value.empty() || lower_case(value) == "yes" || to_integer<int>(value).value_or(0) != 0;
        if (!is_flag || is_on) options.push_back({std::string{name}, value, {"the variable " + variable}});
    }
    return options;
}

/// Options with the same key override each other.
std::string_view override_key(const Option& option) {
    if (is_listed(option.name, "mem-per-cpu mem-per-gpu")) return "mem";
    return option.name == "no-requeue" ? "requeue" : std::string_view{option.name};
}

void check_one_kind_of_memory(std::span<const Option> options) {
    const Option* first = nullptr;
    for (const Option& option : options) {
        if (override_key(option) != "mem") continue;
        if (first == nullptr) first = &option;
        if (first->name != option.name)
            with_option(option, [&] { refuse("it cannot go with {}", first->spelling()); });
    }
}

class SlurmReader {
public:
    SlurmReader(const ParsedOptions& options, BatchScript& script, Warnings& warnings)
        : options_{options},
          script_{script},
          job_{script.job},
          request_{script.request},
          warnings_{warnings} {}

    void read() {
        for (const Option& option : options_.options) {
            with_option(option, [&] {
                if (!read_resource(option) && !read_process(option) && !read_scheduling(option))
                    read_other(option);
            });
        }
        // These depend on other options.
        read_last("container-mounts", [&](Text text) {
            if (!job_.container) refuse("it needs --container-image");
            job_.container->mounts = comma_list(text);
        });
        read_last("dependency", [&](Text text) { read_dependencies(text, script_); });
        read_last("gpus-per-socket", [&](Text text) { read_devices_per_socket(text); });
        read_last("gpus-per-task", [&](Text text) { read_devices_per_rank(text); });
        read_last("ntasks-per-gpu", [&](Text text) { read_ranks_per_device(positive_count(text)); });
        for (const auto& [name, variable] : variables_of_options(restated_options, "SLURM_"))
            read_last(name, [&, &target = variable](Text text) { script_.variables[target] = text; });
        if (script_.variables.contains("SLURM_THREADS_PER_CORE")) imply_one_rank_per_node();
        if (script_.stderr_pattern.empty() && !script_.stdout_pattern.empty())
            script_.joined = JoinedStreams::in_stdout;
    }

private:
    using Text = const std::string&;
    using Readers = std::initializer_list<std::pair<std::string_view, std::function<void(Text)>>>;

    static bool read_with(const Option& option, Readers readers) {
        const auto* const reader =
            std::ranges::find(readers, option.name, [](const auto& one) { return one.first; });
        if (reader != readers.end()) reader->second(option.text());
        return reader != readers.end();
    }

    void read_last(std::string_view name, const std::function<void(Text)>& reader) const {
        const Option* const option = options_.find(name);
        if (option != nullptr && !option->text().empty())
            with_option(*option, [&] { reader(option->text()); });
    }

    bool read_resource(const Option& option) {
        return read_with(
            option,
            {
                {"cpus-per-gpu", [&](Text text) { read_cpus_per_device(text); }},
                {"cpus-per-task", [&](Text text) { request_.cpus_per_rank = positive_count(text); }},
                {"exclusive", [&](Text text) { read_exclusive(lower_case(text)); }},
                {"gpus", [&](Text text) { request_.devices = device_count(text, option); }},
                {"gpus-per-node", [&](Text text) { request_.devices_per_node = device_count(text, option); }},
                {"gres", [&](Text) { read_generic_resources(option); }},
                {"licenses", [&](Text) { read_licences(option); }},
                {"mem", [&](Text text) { read_node_memory(text); }},
                {"mem-per-cpu", [&](Text text) { request_.memory_per_cpu = slurm_memory(text); }},
                {"mem-per-gpu", [&](Text text) { request_.memory_per_device = slurm_memory(text); }},
                {"mincpus", [&](Text text) { request_.cpus_per_node = positive_count(text); }},
                {"nodes",
                 [&](Text text) {
                     std::tie(request_.least_nodes, request_.most_nodes) = slurm_node_range(text);
                 }},
                {"ntasks", [&](Text text) { request_.ranks = positive_count(text); }},
                {"ntasks-per-node", [&](Text text) { request_.ranks_per_node = positive_count(text); }},
                {"overcommit", [&](Text) { read_overcommit(); }},
                {"time", [&](Text text) { job_.resources.time = slurm_time(text); }},
            });
    }

    bool read_process(const Option& option) {
        return read_with(option,
                         {
                             {"chdir", [&](Text text) { job_.directory = text; }},
                             {"container-image", [&](Text text) { read_container_image(text); }},
                             {"distribution", [&](Text text) { check_distribution(lower_case(text)); }},
                             {"error", [&](Text text) { script_.stderr_pattern = text; }},
                             {"export", [&](Text text) { read_export(text); }},
                             {"get-user-env", [&](Text) { script_.loads_login_environment = true; }},
                             {"input", [&](Text text) { script_.stdin_pattern = text; }},
                             {"open-mode", [&](Text text) { read_open_mode(lower_case(text)); }},
                             {"output", [&](Text text) { script_.stdout_pattern = text; }},
                             {"propagate", [&](Text text) { read_propagated_limits(lower_case(text)); }},
                             {"signal", [&](Text text) { job_.warning = slurm_warning(text); }},
                         });
    }

    bool read_scheduling(const Option& option) {
        return read_with(option, {
                                     {"account", [&](Text text) { job_.project = text; }},
                                     {"array", [&](Text text) { read_array(text, job_); }},
                                     {"comment", [&](Text text) { job_.labels["comment"] = text; }},
                                     {"hold", [&](Text) { job_.hold = true; }},
                                     {"job-name", [&](Text text) { job_.name = job_name(text); }},
                                     {"nice", [&](Text text) { read_nice(text); }},
                                     {"no-requeue", [&](Text) { job_.run_once = true; }},
                                     {"partition", [&](Text text) { script_.queues = comma_list(text); }},
                                 });
    }

    void read_other(const Option& option) {
        const std::string value = lower_case(option.text());
        const bool asks_nothing = (option.name == "begin" && is_listed(value, "now now+0")) ||
                                  (option.name == "clusters" && value == "all") ||
                                  (option.name == "mail-type" && value == "none");
        if (asks_nothing) return;
        for (const auto& [syntax, remedy] : refused_options) {
            if (has_option(syntax, option.name)) refuse_option(remedy);
        }
        if (has_option(site_options, option.name) && !value.empty()) script_.site_needs.push_back({option});
        const bool is_about_sockets = has_option(socket_options, option.name);
        if (is_about_sockets && options_.find("ntasks") == nullptr &&
            options_.find("ntasks-per-node") == nullptr)
            refuse_option("say how many tasks there are, with --ntasks or --ntasks-per-node");
        if (is_about_sockets || has_option(ignored_options, option.name))
            warn_of_no_effect(option.location, option.spelling(), warnings_);
        if (option.name == "hint" && value == "nomultithread")
            script_.variables["SLURM_THREADS_PER_CORE"] = "1";
    }

    int device_count(Text text, const Option& option) {
        if (text.find(':') != std::string::npos)
            warn_of_no_effect(option.location, "the type of GPU", warnings_);
        return slurm_device_count(text);
    }

    void read_generic_resources(const Option& option) {
        std::vector<std::string> devices;
        for (const auto& [entry, name, type, count] : generic_resources(option.text())) {
            if (name == "gpu") {
                devices.push_back(fmt::format("{}{:.0f}", type.empty() ? "" : type + ":", count));
            } else if (count > 0) {
                script_.site_needs.push_back(
                    {Option{option.name, entry, option.location}, std::pair{name, count}});
            }
        }
        if (!devices.empty())
            request_.devices_per_node = device_count(fmt::format("{}", fmt::join(devices, ",")), option);
    }

    void read_licences(const Option& option) {
        for (const GenericResource& licence : generic_resources(option.text())) {
            const std::string name{split(licence.name, '@').front()};
            script_.site_needs.push_back(
                {Option{option.name, licence.entry, option.location}, std::pair{name, licence.count}});
        }
    }

    void read_devices_per_socket(Text text) {
        const Option* const sockets = options_.find("sockets-per-node");
        if (sockets == nullptr) refuse("it needs --sockets-per-node");
        request_.devices_per_node = count_or_zero(
            std::to_string(std::int64_t{slurm_device_count(text)} * positive_count(sockets->text())));
    }

    void read_devices_per_rank(Text text) {
        request_.devices_per_rank = device_count(text, *options_.find("gpus-per-task"));
        if (request_.ranks_per_node || request_.devices_per_rank == 0) return;
        imply_one_rank_per_node();
        if (!request_.ranks && request_.devices == 0) refuse("it needs --ntasks, --nodes or --gpus");
        if (!request_.ranks) request_.ranks = std::max(1, request_.devices / request_.devices_per_rank);
        if (request_.devices > 0 &&
            request_.devices != std::int64_t{request_.ranks.value_or(1)} * request_.devices_per_rank)
            refuse("with {} it does not add up to --gpus", count_of(request_.ranks.value_or(1), "task"));
    }

    /// Beside --nodes, some options make Slurm act as if --ntasks had been given.
    void imply_one_rank_per_node() {
        if (request_.most_nodes && !request_.ranks && !request_.ranks_per_node)
            request_.ranks = request_.least_nodes;
    }

    void read_ranks_per_device(int ranks) {
        if (request_.ranks_per_node || request_.devices_per_rank > 0)
            refuse("it cannot go with --ntasks-per-node or --gpus-per-task");
        const std::int64_t devices = std::max<std::int64_t>(
            request_.devices, std::int64_t{request_.devices_per_node} * request_.least_nodes);
        if (devices == 0 && !request_.ranks) refuse("it needs --ntasks or a number of GPUs");
        if (!request_.ranks) request_.ranks = positive_count(std::to_string(devices * ranks));
        if (devices == 0) request_.devices = (request_.ranks.value_or(1) + ranks - 1) / ranks;
    }

    void read_cpus_per_device(Text text) {
        if (options_.find("cpus-per-task") != nullptr) refuse("it cannot go with --cpus-per-task");
        request_.cpus_per_device = positive_count(text);
    }

    void read_node_memory(Text text) {
        request_.memory_per_node = slurm_memory(text);
        // Zero asks for all of a node's memory.
        if (request_.memory_per_node == 0) job_.resources.mode = NodeMode::co;
    }

    void read_exclusive(Text scope) {
        if (is_listed(scope, "user mcs")) return;
        if (!scope.empty() && scope != "exclusive") refuse("{} is neither user nor mcs", quote(scope));
        job_.resources.mode = NodeMode::co;
    }

    void read_overcommit() {
        request_.overcommits = true;
        script_.variables["SLURM_OVERCOMMIT"] = "1";
    }

    static void check_distribution(Text text) {
        if (!is_listed(text.substr(0, text.find_first_of(":,")), "* block cyclic pack nopack"))
            refuse_option("use block or cyclic");
    }

    /// The Pyxis plug-in, whose option this is, writes a # after the name of a registry.
    void read_container_image(Text text) {
        const bool is_path = text.starts_with('/') || text.starts_with('.');
        job_.container = Container{is_path ? text : replace_all(text, "#", "/")};
    }

    void read_export(Text text) {
        ExportedVariables exported = exported_variables(text);
        if (lower_case(text) != "all") script_.variables["SLURM_EXPORT_ENV"] = text;
        script_.inherits_environment = exported.are_all;
        if (!exported.are_all && lower_case(text) != "nil") script_.loads_login_environment = true;
        script_.passed_variables = std::move(exported.named);
    }

    void read_open_mode(Text mode) {
        if (!mode.starts_with('a') && !mode.starts_with('t'))
            refuse("{} is neither append nor truncate", quote(mode));
        script_.appends = mode.starts_with('a');
        script_.variables["SLURM_OPEN_MODE"] = mode.substr(0, 1);
    }

    void read_propagated_limits(Text text) {
        if (!text.empty() && text != "all") script_.propagated_limits = comma_list(text);
    }

    void read_nice(Text text) {
        const auto adjustment = text.empty() ? 100 : to_integer<int>(text);
        if (!adjustment) refuse("{} is not a whole number", quote(text));
        job_.priority = -std::clamp(*adjustment, -limits::priority, limits::priority);
    }

    const ParsedOptions& options_;
    BatchScript& script_;
    JobDescription& job_;
    LayoutRequest& request_;
    Warnings& warnings_;
};

}  // namespace

const std::string& sbatch_syntax() {
    static const std::string syntax = [] {
        std::string all = fmt::format("{} {} {} {} {}", honoured_options, silent_options, ignored_options,
                                      socket_options, site_options);
        for (const RefusedOptions& refused : refused_options) all += fmt::format(" {}", refused.syntax);
        return all;
    }();
    return syntax;
}

std::vector<Option> sbatch_options_in(std::span<const DirectiveLine> lines) {
    std::vector<Option> options;
    for (const DirectiveLine& line : lines) {
        ParsedOptions parsed = with_location(line.location, [&] {
            return parse_options(line.words, sbatch_syntax(), AfterOperand::operands);
        });
        if (!parsed.operands.empty()) {
            const std::string& word = parsed.operands.front();
            if (is_listed(lower_case(word), "hetjob packjob"))
                refuse_at(line.location, "a heterogeneous job cannot be honoured",
                          Remedy{"see 'htcgrid couple'"});
            refuse_at(line.location, "{} is not an option, and no option before it takes it as a value",
                      quote(word));
        }
        if (parsed.find("wrap") != nullptr) refuse_at(line.location, "--wrap is only for the command line");
        for (Option& option : parsed.options)
            options.push_back({std::move(option.name), std::move(option.value), line.location});
    }
    return options;
}

ParsedOptions merge_sbatch_options(std::vector<Option> directives, const Environment& variables,
                                   std::vector<Option> command_line) {
    // Either of these may override a variable with another kind of memory, but not each other.
    std::vector<Option> given = directives;
    given.insert(given.end(), command_line.begin(), command_line.end());
    check_one_kind_of_memory(given);
    std::array sources{std::move(directives), options_in_variables(variables), std::move(command_line)};
    ParsedOptions merged;
    for (std::vector<Option>& source : sources) {
        check_one_kind_of_memory(source);
        for (Option& option : source) {
            if (option.name == "tasks-per-node") option.name = "ntasks-per-node";
            if (option.name == "workdir") option.name = "chdir";
            std::erase_if(merged.options, [&](const Option& earlier) {
                return override_key(earlier) == override_key(option);
            });
            merged.options.push_back(std::move(option));
        }
    }
    return merged;
}

void read_slurm(const ParsedOptions& options, BatchScript& script, Warnings& warnings) {
    script.dialect = Dialect::slurm;
    SlurmReader{options, script, warnings}.read();
}

}  // namespace htcgrid::workflow
