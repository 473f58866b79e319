#include "launcher/node/allocation.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::node {
namespace {

template <class Integer>
std::optional<Integer> above_zero(std::string_view text) {
    const auto value = to_integer<Integer>(trim(text));
    return value > 0 ? value : std::nullopt;
}

std::optional<int> first_number(const Environment& variables, std::initializer_list<const char*> names) {
    for (const char* const name : names) {
        const auto found = variables.find(name);
        if (const auto value = found == variables.end() ? std::nullopt : above_zero<int>(found->second))
            return value;
    }
    return std::nullopt;
}

std::optional<Timestamp> as_time(std::string_view text) {
    const auto seconds = above_zero<std::uint32_t>(text.substr(0, text.find('.')));
    return seconds ? std::optional{Timestamp{std::chrono::seconds{*seconds}}} : std::nullopt;
}

/// A host has a line for each queue in which the job has slots.
std::optional<int> slots_in(std::string_view host_file, const std::string& host) {
    std::optional<int> slots;
    for (const std::string_view line : split(host_file, '\n')) {
        const auto words = split(line, ' ');
        if (words.size() > 1 && split(words[0], '.').front() == split(host, '.').front())
            slots = slots.value_or(0) + std::min(above_zero<int>(words[1]).value_or(1), limits::slots);
    }
    return slots;
}

}  // namespace

Allocation read_allocation(const Environment& variables, std::string_view host_file,
                           const std::string& host) {
    Allocation allocation{.cores = slots_in(host_file, host),
                          .warns_of_end = variables.contains("SLURM_JOB_ID")};
    if (!allocation.cores) allocation.cores = first_number(variables, {"SLURM_CPUS_ON_NODE", "PBS_NUM_PPN"});
    if (!allocation.cores && variables.contains("PBS_JOBID"))
        allocation.cores = first_number(variables, {"NCPUS"});
    if (!allocation.cores && variables.contains("JOB_ID") && first_number(variables, {"NHOSTS"}) == 1)
        allocation.cores = first_number(variables, {"NSLOTS"});
    if (allocation.cores) allocation.cores = std::min(*allocation.cores, limits::slots);

    if (const auto each = first_number(variables, {"SLURM_MEM_PER_CPU"}))
        allocation.memory = *each * mebibyte * allocation.cores.value_or(1);
    if (const auto all = first_number(variables, {"SLURM_MEM_PER_NODE"})) allocation.memory = *all * mebibyte;
    if (const auto name = variables.find("SLURMD_NODENAME"); name != variables.end())
        allocation.host = name->second;
    for (const char* const name : {"SLURM_JOB_END_TIME", "COBALT_ENDTIME"}) {
        if (const auto end = variables.find(name); end != variables.end())
            allocation.end = as_time(end->second);
    }
    return allocation;
}

std::optional<Timestamp> ask_scheduler_for_end(const Environment& variables) {
    const auto job = variables.find("SLURM_JOB_ID");
    if (job == variables.end()) return std::nullopt;
    Command command{.words = {"squeue", "-h", "-j", job->second, "-o", "%e"},
                    .environment = {"SLURM_TIME_FORMAT=%s", fmt::format("{}=1", site_commands_variable)},
                    .timeout = std::chrono::seconds{20}};
    for (const auto& [name, value] : variables) {
        if (name == "PATH" || name == "SLURM_CONF")
            command.environment.push_back(std::string{name} += "=" + value);
    }
    return as_time(run_command(command).out);
}

SetupEffect effect_of_setup(Environment variables) {
    const auto encoded = variables.extract(before_setup_variable);
    const auto listing = encoded ? from_base64(encoded.mapped()) : std::nullopt;
    if (!listing) return {};
    Environment before;
    for (const std::string_view entry : split(*listing, '\0')) {
        if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
            before.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
    for (const char* const shells_own : {"_", "SHLVL", "OLDPWD"}) variables.erase(shells_own);
    SetupEffect effect;
    for (const auto& [name, value] : variables) {
        if (before.contains(name) && before[name] == value) continue;
        effect.changed[name] = value;
        if (!name.ends_with("PATH")) continue;
        const auto earlier = split(before[name], ':');
        for (const std::string_view entry : split(value, ':')) {
            if (!entry.empty() && std::ranges::count(earlier, entry) == 0)
                effect.added_paths[name].append(entry) += ':';
        }
    }
    return effect;
}

}  // namespace htcgrid::node
