// Reads the directives of PBS and Grid Engine, which agree on many of qsub's options.
#include <algorithm>
#include <span>

#include "libhtcgrid/base/text.hpp"
#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {
namespace {

/// Returns the path in [HOST:]PATH.
std::string path_in(const std::string& text) {
    const std::size_t colon = text.find(':');
    return colon < text.find('/') ? text.substr(colon + 1) : text;
}

/// Returns false if the option is not one that both schedulers have.
bool read_common(const Directive& directive, BatchScript& script) {
    const std::map<std::string, std::string*> texts{
        {"-A", &script.job.project}, {"-N", &script.job.name}, {"-q", &script.queue}};
    const std::string& option = directive.option;
    if (const auto text = texts.find(option); text != texts.end()) {
        *text->second = directive.value();
    } else if (option == "-o" || option == "-e") {
        (option == "-o" ? script.stdout_pattern : script.stderr_pattern) = path_in(directive.value());
    } else if (option == "-S") {
        script.interpreter = {directive.value()};
    } else if (option == "-t") {
        read_array(directive.value(), script.job);
    } else if (option == "-j") {
        script.joins_streams = !lower_case(directive.value()).starts_with('n');
    } else if (option == "-v") {
        std::ranges::copy(comma_list(directive.value()), std::back_inserter(script.passed_variables));
    } else if (option == "-h") {
        script.job.hold = true;
    } else {
        return option == "-V" || option == "-cwd";
    }
    return true;
}

void read_pbs_resource(const std::string& entry, BatchScript& script, Unused& unused) {
    const auto [name, value] = name_and_value(entry);
    Resources& needs = script.job.resources;
    if (name == "select" || name == "nodes") {
        if (value.find('+') != std::string::npos) refuse("nodes of several kinds cannot be honoured");
        std::vector<std::string_view> fields = split(value, ':');
        if (to_integer<int>(fields.front())) needs.nodes = positive_count(fields.front());
        for (const std::string_view field :
             std::span{fields}.subspan(to_integer<int>(fields.front()) ? 1 : 0))
            read_pbs_resource(std::string{field}, script, unused);
    } else if (name == "ncpus" || name == "ppn" || name == "procs") {
        script.ranks_per_node = positive_count(value);
    } else if (name == "ngpus" || name == "gpus") {
        needs.gpus = value == "0" ? 0 : positive_count(value);
    } else if (name == "mem" || name == "pmem") {
        (name == "mem" ? needs.memory : script.memory_per_cpu) = amount_of_memory(value, "B");
    } else if (name == "walltime") {
        needs.time = clock_time(value);
    } else if (name == "place" && value.find("excl") != std::string::npos) {
        needs.mode = NodeMode::co;
    } else {
        unused.push_back("-l " + name);
    }
}

void read_pbs_attribute(const std::string& entry, BatchScript& script, Unused& unused) {
    const auto [name, value] = name_and_value(entry);
    if (name == "depend") {
        read_dependencies(value, script);
    } else if (name == "umask") {
        if (value.empty() || value.size() > 4 || value.find_first_not_of("01234567") != std::string::npos)
            refuse("{} is not a umask such as 027", quote(value));
        script.umask = value;
    } else {
        unused.push_back("-W " + name);
    }
}

void read_grid_engine_resource(const std::string& entry, BatchScript& script, Unused& unused) {
    const auto [name, value] = name_and_value(entry);
    Resources& needs = script.job.resources;
    if (name == "h_rt") {
        needs.time = clock_time(value);
    } else if (name == "h_vmem" || name == "h_rss" || name == "mem_free" || name == "m_mem_free" ||
               name == "mem") {
        script.memory_per_cpu = std::max(script.memory_per_cpu, amount_of_memory(value, "B"));
    } else if (name == "gpu" || name == "gpus") {
        needs.gpus = to_integer<int>(value).value_or(1);
    } else if (name == "exclusive" || name == "excl") {
        needs.mode = NodeMode::co;
    } else {
        unused.push_back("-l " + name);
    }
}

void read_holds(const std::string& list, BatchScript& script) {
    for (const std::string& entry : comma_list(list)) {
        const auto id = to_integer<std::int64_t>(entry);
        id ? script.job.after_any.push_back({JobId{*id}}) : script.after_names.push_back(entry);
    }
}

}  // namespace

Unused read_pbs(const Directive& directive, BatchScript& script) {
    const std::string& option = directive.option;
    Unused unused;
    if (option == "-l") {
        for (const std::string& entry : comma_list(directive.value()))
            read_pbs_resource(entry, script, unused);
    } else if (option == "-J") {
        read_array(directive.value(), script.job);
    } else if (option == "-d") {
        script.job.directory = directive.value();
    } else if (option == "-W") {
        read_pbs_attribute(directive.value(), script, unused);
    } else if (!read_common(directive, script)) {
        unused.push_back(option);
    }
    return unused;
}

Unused read_grid_engine(const Directive& directive, BatchScript& script) {
    const std::string& option = directive.option;
    Unused unused;
    if (option == "-l") {
        for (const std::string& entry : comma_list(directive.value()))
            read_grid_engine_resource(entry, script, unused);
    } else if (option == "-pe") {
        if (directive.values.size() != 2) refuse("it takes a name and a number of slots");
        const std::string_view range = directive.values.back();
        script.ranks = positive_count(range.starts_with('-') ? range.substr(1) : split(range, '-').front());
    } else if (option == "-tc") {
        script.job.max_running = positive_count(directive.value());
    } else if (option == "-hold_jid" || option == "-hold_jid_ad") {
        read_holds(directive.value(), script);
    } else if (option == "-P" || option == "-wd") {
        (option == "-P" ? script.job.project : script.job.directory) = directive.value();
    } else if (option == "-i") {
        script.stdin_pattern = path_in(directive.value());
    } else if (!read_common(directive, script)) {
        unused.push_back(option);
    }
    return unused;
}

}  // namespace htcgrid::workflow
