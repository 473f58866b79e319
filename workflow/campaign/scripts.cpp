#include "workflow/campaign/scripts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/coupled/launch.hpp"

namespace htcgrid::workflow::campaign {
namespace {

/// Returns the position of each component's first processor within its site's allocation. Plain components
/// run on the first node, so they come first.
std::vector<int> offsets_in(const Layout& layout, std::span<const Component> components) {
    std::vector<int> offsets(layout.size());
    std::map<int, int> taken;
    for (const StartMethod start : {StartMethod::plain, StartMethod::mpi}) {
        for (std::size_t i = 0; i < layout.size(); ++i) {
            if (components[i].start != start) continue;
            offsets[i] = taken[layout[i].site];
            taken[layout[i].site] += layout[i].processors;
        }
    }
    return offsets;
}

std::string exports_of(const std::map<std::string, std::string>& variables) {
    std::string lines;
    for (const auto& [name, value] : variables)
        lines += fmt::format("export {}\n", shell_quote(fmt::format("{}={}", name, value)));
    return lines;
}

/// Each component gets its own lines of the machine file, which keeps it off the others' processors.
std::string start_script(Component component, const ComponentPlacement& placement, int processors,
                         int offset) {
    component.processes = processors;
    const std::string mpiexec = placement.site->definition.value_or(SiteDefinition{}).mpiexec;
    const bool is_srun = fs::path{split(trim(mpiexec), ' ').front()}.filename() == "srun";
    std::string script =
        fmt::format(R"(sed -n {0},{1}p "$HTCGRID_MACHINE_FILE" > ../{2}.machines
export HTCGRID_MACHINE_FILE=${{PWD%/*}}/{2}.machines SLURM_OVERLAP=1
{3}exec)",
                    offset + 1, offset + processors, component.name,
                    is_srun ? "unset SLURM_NTASKS_PER_NODE SLURM_NNODES SLURM_JOB_NUM_NODES; export "
                              "SLURM_HOSTFILE=$HTCGRID_MACHINE_FILE\n"
                            : "");
    std::vector<std::string> words =
        command_of(component, placement,
                   is_srun ? "--distribution=arbitrary" : R"(-machinefile "$HTCGRID_MACHINE_FILE")");
    std::ranges::copy(component.arguments, std::back_inserter(words));
    for (const std::string& word : words) script += " " + shell_quote(word);
    return script + "\n";
}

/// Returns a script that checks the restart files and writes their checksums. The previous leg's files are
/// there from the start, and must not be mistaken for new ones.
std::string checksum_script(const std::string& name, const ComponentSettings& settings) {
    return fmt::format(R"sh(set -o pipefail -- {}
for file; do [ -e "$file" ] || {{ echo "left no restart file '${{file#./}}'"; exit; }}; done
[ $# = 0 ] || [ -n "$(find -L "$@" -type f -newer ../{}.run)" ] || {{ echo "wrote no new restart file"; exit; }}
{{ [ $# = 0 ] || find -L "$@" -type f -print0; }} | sort -zu | xargs -0r sha256sum > {} && echo ok
)sh",
                       as_paths(settings.restart), name, sums_file);
}

}  // namespace

std::string as_paths(std::span<const std::string> paths) {
    std::string words;
    for (const std::string& path : paths) words += " " + shell_quote("./" + path);
    return words;
}

std::vector<Scripts> scripts_for(const Campaign& campaign, const SiteModel& site_model,
                                 const LegSetup& setup) {
    const Layout& layout = setup.layout;
    const std::vector<int> offsets = offsets_in(layout, campaign.components);
    Gang gang;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        const auto [site, processors] = layout[i];
        const std::vector<std::string>& nodes = setup.addresses.at(site);
        const std::size_t node = campaign.components[i].start == StartMethod::plain
                                     ? 0
                                     : offsets[i] / site_model.allocation(site).cpus;
        const Address contact{nodes.at(std::min(node, nodes.size() - 1)),
                              static_cast<std::uint16_t>(setup.first_port + i)};
        GangMember& member = gang.members.emplace_back();
        member.name = campaign.components[i].name;
        member.processes = processors;
        member.allocation = MemberAllocation{site_model.site(site).name, to_string(contact)};
    }
    std::vector<Scripts> all;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        const Component& component = campaign.components[i];
        const ComponentSettings& settings = campaign.settings[i];
        std::map<std::string, std::string> variables = peer_variables(gang, gang.members[i]);
        variables["HTCGRID_GOAL"] = fmt::format("{}", campaign.goal);
        variables["HTCGRID_LEG"] = std::to_string(setup.leg);
        const std::string exports = exports_of(variables) + exports_of(component.environment);
        const std::string signalling =
            settings.signal.empty() ? "" : fmt::format("kill -s {} \"$HTCGRID_PID\"\n", settings.signal);
        all.push_back(
            {.run = exports + start_script(component, site_model.placement(component, layout[i].site),
                                           layout[i].processors, offsets[i]),
             .stop = fmt::format("{}{}{}\n", exports, signalling, settings.stop),
             .seal = checksum_script(component.name, settings)});
    }
    return all;
}

}  // namespace htcgrid::workflow::campaign
