// Reads the directives of PBS Pro, OpenPBS and Torque.
#include <algorithm>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::string_view pbs_syntax =
    "a= A= b= c= C= d= D= e= f F= h I j= J= k= l= m= M= n N= o= p= P= q= r= R= S= t= T= u= v= V w= W= x X z";

class PbsReader {
public:
    PbsReader(BatchScript& script, Warnings& warnings)
        : script_{script}, job_{script.job}, request_{script.request}, warnings_{warnings} {}

    void read(const Option& option) {
        location_ = option.location;
        const std::string value = option.text();
        switch (option.name.front()) {
            case 'A': job_.project = value; break;
            case 'd': job_.directory = value; break;
            case 'e': script_.stderr_pattern = path_without_host(value); break;
            case 'h': job_.hold = true; break;
            case 'j': read_join(lower_case(value)); break;
            case 'J':
            case 't': read_array(value, job_); break;
            case 'l': read_resources(value); break;
            case 'n': job_.resources.mode = NodeMode::co; break;
            case 'N': job_.name = job_name(value); break;
            case 'o': script_.stdout_pattern = path_without_host(value); break;
            case 'p': job_.priority = whole_number(value, -1024, 1023); break;
            case 'q': script_.queues = {std::string{split(value, '@').front()}}; break;
            case 'r': job_.run_once = !yes_or_no(value); break;
            case 'S': script_.interpreter = {std::string{split(value, '@').front()}}; break;
            case 'v':
                std::ranges::move(variable_list(value, Dialect::pbs),
                                  std::back_inserter(script_.passed_variables));
                break;
            case 'V': break;
            case 'W': read_attributes(value); break;
            case 'a': refuse_option(release_later);
            case 'F': refuse_option("give the arguments after --");
            case 'w': refuse_option("use -d");
            case 'u': refuse_option("submit the job from that account");
            case 'D':
            case 'I':
            case 'T':
            case 'x':
            case 'X': refuse_option("leave it out");
            default: warn_of_no_effect(location_, option.spelling(), warnings_);
        }
    }

    /// Applies what depends on several directives.
    void finish() {
        if (is_scattered_) request_.ranks_per_node = 1;
        if (is_scattered_) request_.least_nodes = request_.ranks.value_or(1);
        if (is_packed_) request_.most_nodes = 1;
        if (!threads_) return;
        script_.variables["OMP_NUM_THREADS"] = script_.variables["NCPUS"] = std::to_string(*threads_);
    }

private:
    void read_join(const std::string& value) {
        if (!is_listed(value, "oe eo n")) refuse("{} is not one of oe, eo and n", quote(value));
        script_.joined = JoinedStreams::none;
        if (value == "oe") script_.joined = JoinedStreams::in_stdout;
        if (value == "eo") script_.joined = JoinedStreams::in_stderr;
    }

    void read_resources(const std::string& list) {
        for (const std::string& entry : comma_list(list)) {
            const auto [name, value] = name_and_value(entry);
            if (name == "select" || name == "nodes") {
                read_chunks(value, name == "nodes");
            } else if (name == "place") {
                read_placement(lower_case(value));
            } else if (name == "procs") {
                request_.ranks = positive_count(value);
            } else if (name == "ncpus") {
                script_.processes_per_rank = request_.cpus_per_rank = positive_count(value);
            } else if (is_listed(name, "ngpus gpus")) {
                request_.devices = count_or_zero(value);
            } else {
                read_limit(entry);
            }
        }
    }

    void read_limit(const std::string& entry) {
        const auto [name, value] = name_and_value(entry);
        if (name == "mem") {
            request_.memory = amount_of_memory(value);
        } else if (name == "pmem") {
            request_.memory_per_cpu = amount_of_memory(value);
        } else if (is_listed(name, "walltime max_walltime")) {
            job_.resources.time = clock_time(value);
        } else if (name == "pcput") {
            job_.cpu_time = clock_time(value);
        } else if (name == "naccesspolicy" && lower_case(value) == "singlejob") {
            job_.resources.mode = NodeMode::co;
        } else if (is_listed(name, "cput file min_walltime naccesspolicy nice pvmem soft_walltime vmem")) {
            warn_of_no_effect(location_, "-l " + name, warnings_);
        } else {
            script_.site_needs.push_back(need_for_resource(entry, location_));
        }
    }

    /// PBS Pro's chunks may share a node, and Torque's nodes are separate.
    void read_chunks(const std::string& value, bool are_nodes) {
        if (value.find('+') != std::string::npos) refuse("nodes of several kinds cannot be honoured");
        std::vector<std::string_view> fields = split(value, ':');
        const bool has_count = to_integer<int>(fields.front()).has_value();
        request_.ranks = has_count ? positive_count(fields.front()) : 1;
        if (has_count) fields.erase(fields.begin());
        is_scattered_ = is_scattered_ || are_nodes;
        std::optional<int> threads;
        for (const std::string_view field : fields) {
            const auto [name, amount] = name_and_value(field);
            if (is_listed(name, "ncpus ppn")) {
                request_.cpus_per_rank = positive_count(amount);
                if (name == "ppn") script_.processes_per_rank = request_.cpus_per_rank;
            } else if (name == "mpiprocs") {
                script_.processes_per_rank = positive_count(amount);
            } else if (name == "ompthreads") {
                threads = positive_count(amount);
            } else if (is_listed(name, "ngpus gpus")) {
                request_.devices_per_rank = count_or_zero(amount);
            } else if (name == "mem") {
                request_.memory_per_rank = amount_of_memory(amount);
            } else if (name == "vmem") {
                warn_of_no_effect(location_, "-l vmem", warnings_);
            } else {
                script_.site_needs.push_back(need_for_resource(std::string{field}, location_));
            }
        }
        if (!are_nodes) threads_ = threads.value_or(request_.cpus_per_rank);
    }

    void read_placement(const std::string& value) {
        for (const std::string_view word : split(value, ':')) {
            if (is_listed(word, "excl exclhost")) {
                job_.resources.mode = NodeMode::co;
            } else if (is_listed(word, "free pack scatter vscatter")) {
                is_packed_ = word == "pack";
                is_scattered_ = word.ends_with("scatter");
            } else if (word.starts_with("group=")) {
                warn_of_no_effect(location_, "-l place=group", warnings_);
            } else if (word != "shared") {
                refuse("{} is not a placement such as scatter:excl", quote(value));
            }
        }
    }

    void read_attributes(const std::string& list) {
        const auto [name, value] = name_and_value(list);
        // The value of `depend` has commas of its own.
        if (name == "depend") return read_dependencies(value, script_);
        for (const std::string& entry : comma_list(list)) read_attribute(entry);
    }

    void read_attribute(const std::string& entry) {
        const auto [name, value] = name_and_value(entry);
        if (name == "depend") {
            read_dependencies(value, script_);
        } else if (name == "umask") {
            if (value.empty() || value.size() > 4 || value.find_first_not_of("01234567") != std::string::npos)
                refuse("{} is not a umask such as 027", quote(value));
            script_.umask = value;
        } else if (name == "max_run_subjobs") {
            job_.max_running = positive_count(value);
        } else if (is_listed(name, "stagein stageout") ||
                   (name == "sandbox" && lower_case(value) == "private")) {
            refuse_option("copy the files in the script");
        } else if (is_listed(name,
                             "block release_nodes_on_stageout run_count sandbox tolerate_node_failures")) {
            warn_of_no_effect(location_, "-W " + name, warnings_);
        } else {
            script_.site_needs.push_back({Option{"W", entry, location_}});
        }
    }

    BatchScript& script_;
    JobDescription& job_;
    LayoutRequest& request_;
    Warnings& warnings_;
    SourceLocation location_;
    bool is_scattered_ = false;
    bool is_packed_ = false;
    std::optional<int> threads_;
};

}  // namespace

void read_pbs(std::span<const DirectiveLine> lines, BatchScript& script, Warnings& warnings) {
    PbsReader reader{script, warnings};
    for (const DirectiveLine& line : lines) {
        ParsedOptions parsed = with_location(
            line.location, [&] { return parse_options(line.words, pbs_syntax, AfterOperand::operands); });
        if (!parsed.operands.empty())
            refuse_at(line.location, "{} is not an option", quote(parsed.operands.front()));
        for (Option& option : parsed.options) {
            option.location = line.location;
            with_option(option, [&] { reader.read(option); });
        }
    }
    reader.finish();
    warn_of_start_directory(lines.front().location, script, warnings);
}

}  // namespace htcgrid::workflow
