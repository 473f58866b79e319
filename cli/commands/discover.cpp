// The commands discover and site program.
#include <algorithm>

#include <fmt/format.h>

#include "cli/commands/front_end.hpp"
#include "cli/commands/site_commands.hpp"
#include "cli/display/site_tables.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/catalogue.hpp"

namespace htcgrid::cli {
namespace {

api::SiteMatch match_at(const SiteInfo& site, const JobDescription& job) {
    api::SiteMatch match{.site = site, .why_not = unmet_requirement(site, job)};
    match.fits = !match.why_not;
    const InstalledProgram* const program =
        job.from_catalogue ? find_installed_program(site, job.command.front()) : nullptr;
    if (program != nullptr) match.program = *program;
    return match;
}

std::string remark_on_match(const api::SiteMatch& match) {
    if (match.why_not) return *match.why_not;
    if (match.site.problem) return "it is set aside for now: " + *match.site.problem;
    if (match.program) return fmt::format("{} is {}", label_of(*match.program), match.program->path);
    std::vector<std::string> labels;
    for (const InstalledProgram& program : match.site.definition.value_or(SiteDefinition{}).programs)
        labels.push_back(label_of(program));
    std::ranges::sort(labels);
    return labels.empty() ? "" : fmt::format("it has {}", fmt::join(labels, ", "));
}

std::vector<TableRow> match_rows(std::span<const api::SiteMatch> matches) {
    std::vector<TableRow> rows{{"SITE", "FITS", "ARCH", "NODE", "NODES", "WAIT", "NOTE"}};
    for (const api::SiteMatch& match : matches) {
        const SiteInfo& site = match.site;
        rows.push_back({site.name, match.fits ? "yes" : "no", site.architecture, format_node(site.node),
                        site.max_nodes ? with_commas(*site.max_nodes) : "-",
                        site.predicted_wait
                            ? format_duration(std::chrono::round<std::chrono::seconds>(*site.predicted_wait))
                            : "-",
                        remark_on_match(match)});
    }
    return rows;
}

}  // namespace

int discover(const DiscoverCommand& command) {
    JobDescription job = command.needs;
    job.command = {command.program};
    job.from_catalogue = !command.program.empty();
    api::Gateway gateway = api::Gateway::from_environment();
    api::Discovery found;
    for (const SiteInfo& site : gateway.sites()) {
        if (site.definition) found.sites.push_back(match_at(site, job));
    }
    std::ranges::stable_sort(found.sites, {}, [](const api::SiteMatch& match) {
        return std::tuple{!match.fits, match.site.problem.has_value(), match.site.predicted_wait};
    });
    print(command.json ? api::to_json(found) + "\n" : format_table(match_rows(found.sites)));
    if (found.sites.empty()) note("There is no batch site: see 'htcgrid site add'.");
    return std::ranges::any_of(found.sites, &api::SiteMatch::fits) ? exit_success : exit_task_failed;
}

int register_program(const SiteProgramCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    SiteDefinition site = batch_site_named(gateway, command.site);
    const auto matches = [&](const InstalledProgram& program) {
        return lower_case(command.program) ==
               lower_case(command.program.find('@') == std::string::npos ? program.name : label_of(program));
    };
    if (!command.removes) {
        put_program(site.programs, parse_installed_program(command.program));
    } else if (std::erase_if(site.programs, matches) == 0) {
        refuse("site {} has no program {}", quote(site.name), quote(command.program),
               Remedy{"see 'htcgrid discover'"});
    }
    gateway.define_site(site);
    note(fmt::format("Site {} now has {}.", site.name, count_of(std::ssize(site.programs), "program")));
    return exit_success;
}

}  // namespace htcgrid::cli
