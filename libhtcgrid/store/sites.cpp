#include "libhtcgrid/store/sites.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/forecasts.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/pools.hpp"
#include "schemas/sites.sql.hpp"

namespace htcgrid::store {
namespace {

void write_definition(Database& database, const SiteDefinition& site, bool is_from_file) {
    database.connection().run(sql::define_site, site.name, site.scheduler, api::to_json(site), is_from_file);
    database.announce({.partitions = true});
}

void check_not_from_file(const SiteInfo& site) {
    if (site.is_from_file)
        fail(ErrorKind::conflict, "site {} comes from the settings file", quote(site.name),
             Remedy{"change it there"});
}

/// Refuses to change the scheduler of a site with live partitions, which could then be neither found nor
/// cancelled.
void check_keeps_scheduler(db::Connection& connection, const SiteInfo& old, const SiteDefinition& site) {
    if (!old.definition || (old.definition->scheduler == site.scheduler && old.definition->ssh == site.ssh))
        return;
    if (std::ranges::count(live_partitions(connection), site.name, &PartitionInfo::site) == 0) return;
    fail(ErrorKind::conflict, "site {} still has partitions at its {}{}", quote(site.name), old.scheduler,
         old.definition->ssh.empty() ? "" : " on " + old.definition->ssh, Remedy{"use another name"});
}

/// Runs `work` if the stored definition equals `site`. The parsed values are compared, since an earlier
/// release may have written the text differently.
void unless_changed(db::Connection& connection, const SiteDefinition& site,
                    const std::function<void()>& work) {
    connection.transact([&] {
        const db::Rows rows = connection.run(sql::lock_site, site.name);
        if (!rows.empty() && api::parse_reply<SiteDefinition>(rows.front().next<std::string_view>()) == site)
            work();
    });
}

/// No partition is ordered for tasks that a pool would keep waiting. Each need may count on all that is free,
/// since the others may be at sites that cannot run them now.
void limit_to_pools(std::vector<CapacityNeed>& needs, const PoolState& pools) {
    for (CapacityNeed& need : needs) {
        for (const auto& [name, amount] : need.demand.pools)
            need.tasks =
                std::clamp<std::int64_t>((pools.total[name] - pools.used[name]) / amount, 0, need.tasks);
    }
    std::erase_if(needs, [](const CapacityNeed& need) { return need.tasks == 0; });
}

/// It returns none if the task fits, or if a site's size is not known yet. The job then waits.
std::vector<Offer> offers_of_sites(db::Connection& connection, std::span<const SiteInfo> sites,
                                   const Demand& demand) {
    std::vector<Offer> offers = offers_at(sites, demand);
    if (!find_fit_error(demand, offers) || !std::ranges::all_of(sites, &SiteInfo::is_checked)) return {};
    for (const NodeRecord& node : read_nodes(connection)) {
        if (node.load.offer.site == manual_site) offers.push_back(node.load.offer);
    }
    return offers;
}

/// A task is judged by the whole length of the batch job, since it may be left for the next one.
std::vector<Offer> offers_for_command(db::Connection& connection, const std::string& site) {
    std::vector<Offer> offers;
    for (NodeRecord& node : read_nodes(connection)) {
        Offer& offer = node.load.offer;
        offer.longest_task = offer.lifetime;
        if (names_site(offer.command_sites, site)) offers.push_back(std::move(offer));
    }
    return offers;
}

}  // namespace

void put_site(db::Connection& connection, const SiteInfo& site) {
    connection.run(sql::put_site, site.name, site.scheduler, site.node.cores, site.node.memory,
                   site.node.named, site.time_limit);
}

void define_site(Database& database, const SiteDefinition& site) {
    validate(site);
    for (const SiteInfo& old : read_sites(database.connection(), Removed::include)) {
        if (old.name != site.name) continue;
        if (!old.is_removed) check_not_from_file(old);
        check_keeps_scheduler(database.connection(), old, site);
    }
    write_definition(database, site, false);
}

void remove_site(Database& database, const std::string& name) {
    check_not_from_file(read_batch_site(database.connection(), name));
    database.connection().run(sql::remove_site, name);
    database.announce({.partitions = true});
}

void define_file_sites(Database& database, std::span<const SiteDefinition> sites) {
    const std::vector<SiteInfo> stored = read_sites(database.connection());
    for (const SiteInfo& old : stored) {
        if (old.is_from_file && std::ranges::count(sites, old.name, &SiteDefinition::name) == 0)
            database.connection().run(sql::remove_site, old.name);
    }
    for (const SiteDefinition& site : sites) {
        const auto is_same = [&](const SiteInfo& old) { return old.is_from_file && old.definition == site; };
        if (std::ranges::none_of(stored, is_same)) write_definition(database, site, true);
    }
}

void note_site_capacity(Database& database, const SiteInfo& site, const api::SiteExample& example) {
    unless_changed(database.connection(), site.definition.value_or(SiteDefinition{}), [&] {
        database.connection().run(sql::note_site_capacity, site.name, site.architecture, site.node.cores,
                                  site.node.memory, site.node.named, site.time_limit, site.max_nodes,
                                  site.is_guessed, site.is_remote(), api::to_json(site.rules),
                                  api::to_json(example));
    });
    database.announce({.partitions = true});
}

void note_site_problem(db::Connection& connection, const SiteDefinition& site,
                       const std::optional<std::string>& problem) {
    unless_changed(connection, site, [&] {
        connection.run(sql::note_site_problem, site.name,
                       problem ? std::optional{printable(*problem)} : std::nullopt);
    });
}

void note_site_node(db::Connection& connection, const std::string& name, const ResourceSet& node) {
    connection.run(sql::note_site_node, name, node.cores, node.memory);
}

std::vector<SiteInfo> read_sites(db::Connection& connection, Removed removed) {
    std::vector<SiteInfo> sites;
    bool has_batch_site = false;
    for (db::Row row : connection.run(sql::read_sites, removed == Removed::include)) {
        SiteInfo& site = sites.emplace_back();
        row.read(site.name, site.scheduler, site.node.cores, site.node.memory, site.node.named,
                 site.time_limit, site.max_nodes, site.is_from_file, site.is_checked, site.is_removed,
                 site.is_guessed, site.problem, site.architecture);
        site.core_hours_spent = core_hours(row.next<std::int64_t>(), std::chrono::milliseconds{1});
        if (const auto text = row.next<std::optional<std::string_view>>())
            site.definition = api::parse_reply<SiteDefinition>(*text);
        if (const auto text = row.next<std::optional<std::string_view>>())
            site.rules = api::parse_reply<QueueRules>(*text);
        row.read(site.is_drained);
        has_batch_site = has_batch_site || (site.definition && !site.is_remote() && !site.is_removed &&
                                            (site.is_open() || site.is_from_file));
    }
    for (SiteInfo& site : sites)
        site.is_reserved = site.is_remote() || (has_batch_site && site.name == local_site);
    return sites;
}

SiteInfo read_batch_site(db::Connection& connection, const std::string& name) {
    for (SiteInfo& site : read_sites(connection)) {
        if (site.name == name && site.definition) return std::move(site);
    }
    fail(ErrorKind::not_found, "there is no batch site {}: 'htcgrid site list' shows the sites", quote(name));
}

api::SiteExample read_site_example(db::Connection& connection, const std::string& name) {
    const SiteInfo site = read_batch_site(connection, name);
    const db::Rows rows = connection.run(sql::read_site_example, name);
    if (!site.is_checked || rows.empty())
        fail(ErrorKind::conflict, "site {} cannot be shown: {}", quote(name),
             site.problem.value_or("its scheduler has not been asked yet"));
    return api::parse_reply<api::SiteExample>(rows.front().next<std::string_view>());
}

SiteSnapshot read_site_snapshot(db::Connection& connection, Removed removed) {
    SiteSnapshot snapshot{.sites = read_sites(connection, removed),
                          .partitions = live_partitions(connection)};
    for (db::Row row : connection.run(sql::read_submit_backoffs)) {
        SubmitBackoff& backoff = snapshot.backoffs.emplace_back();
        row.read(backoff.site, backoff.owner, backoff.project, backoff.queue, backoff.failures_in_a_row,
                 backoff.age, backoff.note, backoff.scheduler_options, backoff.is_suspended);
    }
    if (has_several_batch_sites(snapshot.sites)) add_waits(connection, snapshot.sites);
    snapshot.drains = read_drains(connection);
    return snapshot;
}

std::vector<CapacityNeed> read_needs(db::Connection& connection) {
    std::vector<CapacityNeed> needs;
    for (db::Row row : connection.run(sql::read_needs)) {
        CapacityNeed& need = needs.emplace_back(CapacityNeed{.demand = read_queue(row).demand});
        std::int64_t queue = 0;
        row.read(queue, need.job, need.tasks, need.mean_time, need.demand.usual_time, need.is_mean_reliable,
                 need.age);
        if (const bool is_staging = row.next<bool>(); is_staging) waive_time(need.demand);
        row.read(need.is_race, need.program);
    }
    if (std::ranges::any_of(needs, [](const CapacityNeed& need) { return !need.demand.pools.empty(); }))
        limit_to_pools(needs, read_pool_state(connection));
    return needs;
}

void check_fits_somewhere(db::Connection& connection, std::span<const SiteInfo> sites, const Demand& demand,
                          RequestSource source) {
    if (demand.resources.nodes > 1 && demand.placement == Placement::packed) {
        const std::string cause =
            demand.site.empty()
                ? "no site gives a task more than one node"
                : fmt::format("site {} cannot give a task more than one node", quote(demand.site));
        throw FitError{Obstacle::nodes,
                       {.cause = cause, .remedy = "leave out --nodes, or see 'htcgrid site add'"}};
    }
    const auto offers = is_command_site(demand.site) ? offers_for_command(connection, demand.site)
                                                     : offers_of_sites(connection, sites, demand);
    if (const auto fit_error = find_fit_error(demand, offers, source))
        throw FitError{fit_error->obstacle(), about("this job could never run", *fit_error).text()};
}

}  // namespace htcgrid::store
