#include "libhtcgrid/store/admission.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/container/runtime.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/store/pools.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

std::vector<SiteProgram> programs_for(const JobDescription& job, std::span<const SiteInfo> sites) {
    std::vector<SiteProgram> programs;
    if (!job.from_catalogue) return programs;
    for (const SiteInfo& site : sites) {
        if (const InstalledProgram* const found = find_installed_program(site, job.command.front()))
            programs.push_back({site.name, found->path, found->setup});
    }
    return programs;
}

template <class... More>
std::int64_t run_for_queue(db::Connection& connection, const sql::Query& query, const Demand& demand,
                           More... more) {
    const Resources& needs = demand.resources;
    return connection
        .run(query, demand.owner, demand.project, demand.site, needs.mode, needs.cpus, needs.memory,
             needs.time, needs.ranks, amounts_of(needs), demand.pools, demand.scheduler_options, more...)
        .front()
        .template next<std::int64_t>();
}

/// Each queue costs a dispatcher a little in every round. So once an owner has many that are alike, a further
/// job joins one with a rounded request, provided that it can then run wherever it could before.
std::optional<Demand> rounded_demand(db::Connection& connection, std::span<const SiteInfo> sites,
                                     const Demand& exact) {
    constexpr int most_exact_queues = 8;
    Demand rounded = exact;
    rounded.resources = rounded_up(exact.resources);
    const auto is_lost = [&](const Offer& offer) {
        return !obstacle(exact, offer) && obstacle(rounded, offer);
    };
    const std::vector<Offer> offers = offers_at(sites, exact);
    if (rounded.resources == exact.resources || !std::ranges::all_of(sites, &SiteInfo::is_checked) ||
        offers.empty() || find_fit_error(exact, offers) || std::ranges::any_of(offers, is_lost))
        return std::nullopt;
    const db::Rows similar = connection.run(sql::count_similar_queues, exact.owner, exact.project, exact.site,
                                            exact.resources.mode, exact.resources.cpus, most_exact_queues);
    return similar.front().next<int>() < most_exact_queues ? std::nullopt : std::optional{rounded};
}

/// A job that has just what decides where the group's tasks can run. They go to a remote site only by name.
JobDescription stand_in_for(const JobDescription& job, const TaskGroup& group) {
    const auto options = SchedulerOptions::from_text(group.scheduler_options);
    return {.command = job.command,
            .project = job.project,
            .site = group.site,
            .resources = group.resources,
            .own_allocation = group.own_allocation,
            .from_catalogue = job.from_catalogue,
            .architecture = job.architecture,
            .qos = options.qos,
            .constraint = options.constraint,
            .reservation = options.reservation};
}

std::string describe_first_task(const JobDescription& job, const TaskGroup& group) {
    TaskValues first;
    for_each_task(
        job, [&](const TaskValues& task) { first = task; }, static_cast<std::int64_t>(group.first_task) + 1);
    return describe_task(job, first);
}

/// The gateway knows only its own machine. On any other node, a task without a runtime fails to start.
void check_container_runtimes(const JobDescription& job, const Admitted& admitted,
                              std::span<const SiteInfo> sites) {
    if (std::ranges::count(sites, manual_site, &SiteInfo::name) > 0) return;
    std::set<std::string> checked;
    const auto check = [&](const std::optional<Container>& wanted, const Demand& demand) {
        if (!wanted || checked.contains(describe_missing_runtime(*wanted))) return;
        const std::vector<Offer> offers = offers_at(sites, demand);
        if (offers.size() != 1 || offers.front().site != local_site) return;
        const auto path = job.environment.find("PATH");
        if (!container::find_runtime(*wanted, path == job.environment.end() ? "" : path->second))
            refuse("this machine has {} on the PATH, so the container cannot run",
                   describe_missing_runtime(*wanted), Remedy{"install one, or load its module"});
        checked.insert(describe_missing_runtime(*wanted));
    };
    check(job.container, admitted.largest().demand);
    for (std::size_t position = 0; position < job.tasks.size(); ++position)
        check(job.tasks[position].container, admitted.groups[admitted.group_of[position]].demand);
}

}  // namespace

const AdmittedGroup& Admitted::largest() const {
    return *std::ranges::max_element(groups, {}, [](const AdmittedGroup& one) { return one.group.size; });
}

Admitted admit_job(db::Connection& connection, const std::string& owner, const JobDescription& job) {
    Grouping grouping = group_tasks(job);
    Admitted admitted{.group_of = std::move(grouping.group_of)};
    request_policy(connection, admitted.policy);
    const std::vector<SiteInfo> sites = read_sites(connection);
    admitted.programs = programs_for(job, sites);
    std::map<std::tuple<Resources, std::string, std::string>, std::int64_t> queues;
    const auto has_named = [](const TaskGroup& group) { return !group.resources.named.empty(); };
    const auto pools =
        std::ranges::any_of(grouping.groups, has_named) ? list_pools(connection) : std::vector<Pool>{};
    ResourceSet offered;
    for (const SiteInfo& site : sites) offered.raise_to(site.node);
    const auto admit = [&](const JobDescription& wanted, const TaskGroup& group, RequestSource source) {
        AdmittedGroup& one =
            admitted.groups.emplace_back(AdmittedGroup{group, demand_of(owner, wanted, sites)});
        const bool is_packed = one.demand.placement == Placement::packed;
        const std::tuple request{one.demand.resources, one.demand.site, one.demand.scheduler_options};
        separate_pools(one.demand, pools, offered.named);
        const auto known = queues.find(request);
        if (is_packed && known != queues.end()) {
            one.queue = known->second;
            return;
        }
        check_fits_somewhere(connection, sites, one.demand, source);
        if (is_packed && job.gang)
            refuse("a coupled job needs batch sites", Remedy{"see 'htcgrid site add'"});
        if (!is_packed) return;
        const auto rounded =
            grouping.groups.size() == 1 ? rounded_demand(connection, sites, one.demand) : std::nullopt;
        one.is_rounded = rounded.has_value();
        one.queue = run_for_queue(connection, sql::find_or_add_queue, rounded.value_or(one.demand));
        queues[request] = *one.queue;
    };
    if (admitted.group_of.empty()) {
        admit(job, grouping.groups.front(), RequestSource::options);
        check_container_runtimes(job, admitted, sites);
        return admitted;
    }
    if (std::ssize(grouping.groups) > limits::task_groups) {
        fail(ErrorKind::too_large,
             "the job's tasks fall into {} groups with different requests, priorities or throttles, and the "
             "limit is {}",
             with_commas(std::ssize(grouping.groups)), with_commas(limits::task_groups));
    }
    const bool is_one_unnamed_task = job.tasks.size() == 1 && job.tasks.front().name.empty();
    for (const TaskGroup& group : grouping.groups) {
        const auto admit_group = [&] { admit(stand_in_for(job, group), group, RequestSource::task); };
        is_one_unnamed_task ? admit_group()
                            : with_subject([&] { return describe_first_task(job, group); }, admit_group);
    }
    check_container_runtimes(job, admitted, sites);
    return admitted;
}

void add_own_queues(db::Connection& connection, Admitted& admitted) {
    for (auto& [group, demand, queue, is_rounded] : admitted.groups) {
        if (queue) continue;
        demand.queue =
            run_for_queue(connection, sql::add_own_queue, demand, demand.resources.nodes, demand.placement);
        queue = demand.queue;
    }
}

}  // namespace htcgrid::store
