#include <algorithm>

#include "cli/commands/job_commands.hpp"
#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/watch.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "workflow/campaign/agent_jobs.hpp"
#include "workflow/campaign/director.hpp"
#include "workflow/campaign/messages.hpp"
#include "workflow/campaign/site_model.hpp"
#include "workflow/coupled/allocation_job.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {
namespace {

using workflow::campaign::Archive;
using workflow::campaign::Campaign;
using workflow::campaign::ComponentSettings;
using workflow::campaign::SiteModel;

CampaignReport load_report(const Archive& archive) {
    auto report = archive.load();
    if (!report)
        refuse("there is no {}: that campaign has not been submitted, or that is not its file",
               quote(archive.root().native()));
    return std::move(*report);
}

int show_legs(const CampaignReport& report, bool json) {
    std::vector<TableRow> rows{{"LEG", "STATE", "STARTED", "TOOK", "REACHED", "LAYOUT", "NOTE"}};
    for (const Leg& leg : report.legs) {
        rows.push_back({std::to_string(leg.number), std::string{name_of(leg.state)}, format_time(leg.started),
                        format_duration(time_between(leg.started, leg.ended)),
                        leg.reached ? fmt::format("{}", *leg.reached) : "-",
                        workflow::campaign::describe_places(leg), leg.note});
    }
    print(json ? api::to_json(report) + "\n"
               : fmt::format("{}{}\n", report.legs.empty() ? "" : format_table(rows) + "\n",
                             printable(report.note)));
    return exit_success;
}

/// Returns the director's job, if it has not ended. It is found by its key, because the same job number on
/// another gateway would be another job.
std::optional<JobId> live_director(api::Gateway& gateway, const CampaignReport& report) {
    if (report.id.empty()) return std::nullopt;
    const std::vector<JobStatus> jobs =
        workflow::live_jobs_with_key_prefix(gateway, workflow::campaign::director_key_prefix(report));
    return jobs.empty() ? std::nullopt : std::optional{jobs.front().id};
}

int stop_campaign(api::Gateway& gateway, const Archive& archive) {
    if (const auto job = live_director(gateway, load_report(archive))) {
        replace_file(archive.stop_request(), "");
        watch_jobs(gateway, {*job}, {});
    }
    // A director that was cancelled or lost while it was not running has not released its allocations.
    const CampaignReport report = load_report(archive);
    const int left = workflow::campaign::cancel_all_agents(gateway, report);
    note(left == 0 ? printable(report.note) : workflow::campaign::describe_stop(report));
    return exit_success;
}

void check_inputs(const Campaign& campaign, const Archive& archive) {
    for (const workflow::Component& component : campaign.components) {
        for (const std::string& path : component.inputs) {
            if (::access((archive.origin() / path).c_str(), R_OK) != 0)
                refuse("component {}: cannot read {}: {}", quote(component.name), quote(path), error_text());
        }
        if (component.program.find('/') == std::string::npos &&
            ::access((archive.origin() / component.program).c_str(), X_OK) == 0)
            note(fmt::format("htcgrid: {} will be looked for at the sites; for the file here, write {}",
                             quote(component.program), quote("./" + component.program)));
        if (component.brings_program() && ::access((archive.origin() / component.program).c_str(), X_OK) != 0)
            refuse("component {}: cannot run {}: {}", quote(component.name), quote(component.program),
                   error_text());
    }
}

void check_can_resume(const Campaign& campaign, const CampaignReport& report, const Archive& archive) {
    const Leg* const saved = workflow::campaign::last_saved(report);
    if (saved == nullptr) return;
    if (!std::ranges::equal(saved->places, campaign.components, {}, &LegPlace::component,
                            &workflow::Component::name))
        refuse("the restart files in {} are of other components than the campaign file names",
               quote(archive.root().native()), Remedy{"move that directory away to start over"});
    const Campaign before =
        workflow::campaign::read_campaign(read_file(archive.description(), mebibyte), archive.description());
    if (!std::ranges::equal(before.settings, campaign.settings, {}, &ComponentSettings::restart,
                            &ComponentSettings::restart))
        refuse("'restart' and 'progress' cannot change once files are saved",
               Remedy{"set them as in {}, or move the directory of that file away to start over",
                      quote(archive.description().native())});
}

int show_best_layout(const Campaign& campaign, const SiteModel& site_model, double progress, bool json) {
    using namespace workflow::campaign;
    const auto layout = best_layout(site_model.model(), Sites{}.set()).value_or(Layout{});
    api::LayoutReport places;
    for (const auto& [site, processors] : layout) {
        places.components.push_back({campaign.components[places.components.size()].name,
                                     site_model.site(site).name,
                                     (processors - 1) / site_model.allocation(site).cpus + 1, processors});
    }
    print_layout(places, json);
    const std::chrono::duration<double> time_per_unit{unit_time_of(site_model.model(), layout)};
    const auto shown = [](std::chrono::duration<double> time) {
        return format_duration(
            std::chrono::round<Duration>(std::min<std::chrono::duration<double>>(time, 10 * limits::time)));
    };
    note(fmt::format(
        "That estimate assumes that every allocation is running. Each {} should then take {}, and the rest "
        "of the campaign {}.",
        campaign.unit, shown(time_per_unit), shown(time_per_unit * std::max(campaign.goal - progress, 0.0))));
    return exit_success;
}

/// The director is rerun unless it succeeds or gives up.
TaskSpec director_task(const fs::path& file, const Home& home) {
    return {.name = "director",
            .command = {sibling_program("htcgrid"), "campaign", director_flag, fs::absolute(file)},
            .retries = limits::retries / 10,
            .environment = {{"HTCGRID_HOME", home.root()}},
            .directory = "/",
            .exit_rules = ExitRules{.no_retry_on = exit_task_failed}};
}

api::Submitted submit_director(api::Gateway& gateway, const Home& home, const fs::path& file,
                               const std::string& content, const std::string& name) {
    const Archive archive{file};
    make_directories(archive.root());
    const auto lock = RoleLock::try_take(archive.root() / ".submitting");
    if (!lock) fail(ErrorKind::conflict, "another command is submitting that campaign");
    CampaignReport report = archive.load().value_or(CampaignReport{});
    if (const auto job = live_director(gateway, report)) {
        const bool is_edited = try_read_file(archive.description()) != content;
        note(fmt::format(
            "htcgrid: it is running already{}",
            is_edited ? ", with the campaign file as it was then. To apply your changes, --stop it first"
                      : ""));
        return {*job, false};
    }

    if (report.id.empty())
        archive.save(
            report = {
                .id = random_token().substr(0, 12),
                .note =
                    "The campaign has not started. Run 'htcgrid why' with its job's id to see the reason."});
    replace_file(archive.description(), content, 0666);
    remove_tree(archive.stop_request());
    JobDescription job{.command = {"campaign", file.filename()},
                       .name = name.empty() ? printable(file.stem().native().substr(0, 60)) : name,
                       .site = local_site,
                       .key = workflow::campaign::director_key_prefix(report) + "-" + random_token(),
                       .environment = {{"PATH", environment_variable("PATH").value_or("/usr/bin:/bin")}},
                       .directory = archive.origin(),
                       .tasks = {director_task(file, home)}};
    return gateway.submit(std::move(job));
}

}  // namespace

int campaign(const CampaignCommand& command) {
    const Archive archive{command.file};
    if (command.is_director) {
        const auto own = to_integer<std::int64_t>(environment_variable("HTCGRID_JOB_ID").value_or(""));
        if (!own) refuse("{} is only for htcgrid's own use, inside a campaign's job", director_flag);
        return workflow::campaign::run_director(Home::from_environment(), archive, JobId{*own});
    }
    if (command.shows_status) return show_legs(load_report(archive), command.json);
    api::Gateway gateway = api::Gateway::from_environment();
    const Home* const home = gateway.transport().home();
    if (home == nullptr)
        refuse("a campaign is directed from a personal gateway",
               Remedy{"unset HTCGRID_URL, and add the sites to your own gateway"});
    if (command.stops) return stop_campaign(gateway, archive);

    const std::string content = read_file(command.file, mebibyte);
    const Campaign described = workflow::campaign::read_campaign(content, command.file);
    check_inputs(described, archive);
    const CampaignReport report = archive.load().value_or(CampaignReport{});
    check_can_resume(described, report, archive);
    ensure_up(*home);
    const std::vector<SiteInfo> sites = gateway.sites();
    const SiteModel site_model{described, sites};
    if (command.dry_run)
        return show_best_layout(described, site_model, std::max(report.progress, described.from),
                                command.json);
    if (std::ranges::none_of(sites,
                             [](const SiteInfo& site) { return site.name == local_site && site.is_open(); }))
        refuse("the task that directs a campaign needs a slot on this machine",
               Remedy{"give it one with 'htcgrid up --slots 1'"});
    return print_id_and_wait(gateway, submit_director(gateway, *home, command.file, content, described.name),
                             command.wait, command.json);
}

}  // namespace htcgrid::cli
