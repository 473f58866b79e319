#include "libhtcgrid/store/shares.hpp"

#include <set>

#include "libhtcgrid/auth/membership.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/evictions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/share_use.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "schemas/shares.sql.hpp"

namespace htcgrid::store {
namespace {

std::optional<Amount> in_thousandths(std::optional<double> value) {
    return value ? std::optional{to_amount(*value, "the value")} : std::nullopt;
}

AuditEvent share_event(const ShareHolder& holder, const std::string& change) {
    return {.action = AuditAction::share,
            .owner = holder.kind == ShareKind::user ? holder.name : "",
            .detail = fmt::format("{}: {}", describe_holder(holder), change)};
}

/// Recent use plays no part in a submission, so any half-life will do.
ShareState read_state_of_owner(db::Connection& connection, const std::string& owner) {
    return ShareState{read_share_table(connection, std::chrono::days{1}, owner)};
}

/// A name in another letter case would evade the project's members and budget, and split its bill.
void check_spelling(const ShareTable& table, const std::string& project) {
    if (table.terms.contains({ShareKind::project, project})) return;
    for (const auto& [holder, terms] : table.terms) {
        if (holder.kind == ShareKind::project && lower_case(trim(holder.name)) == lower_case(trim(project)))
            refuse("the project is spelt {}, and not {}", quote(holder.name), quote(project));
    }
}

}  // namespace

void put_share(Database& database, const api::ShareRequest& request, Duration half_life) {
    validate(request);
    db::Connection& connection = database.connection();
    if (request.kind == ShareKind::project) check_spelling({read_share_terms(connection)}, request.name);
    if (request.kind == ShareKind::group) {
        for (const std::string& user : active_users(connection)) note_groups(connection, user);
    }
    const bool restarts_budget =
        request.restart_budget || !read_share_table(connection, half_life)->terms_of(request).core_hours;
    database.change([&](Ledger& ledger) {
        note_policy_change(ledger);
        sum_up_use(connection, half_life);
        if (restarts_budget) connection.send(sql::restart_budget, request.kind, request.name);
        connection.send(sql::put_share, request.kind, request.name, in_thousandths(request.weight),
                        request.max_cores, request.max_gpus, request.max_stored,
                        in_thousandths(request.core_hours), db::column(request.members));
        ledger.audit(share_event(request, describe_terms(request)));
    });
}

void remove_share(Database& database, const ShareHolder& holder) {
    validate(Share{holder, {}});
    database.change([&](Ledger& ledger) {
        note_policy_change(ledger);
        if (ledger.connection().run(sql::remove_share, holder.kind, printable(holder.name)).empty())
            fail(ErrorKind::not_found, "{} has no share", describe_holder(holder),
                 Remedy{"see 'htcgrid admin share list'"});
        ledger.audit(share_event(holder, "removed"));
    });
}

api::ShareList list_shares(db::Connection& connection, Duration half_life) {
    ShareState state{read_share_table(connection, half_life)};
    const ShareTable& table = state.table();
    charge_running_tasks(connection, state, Counted::started);
    std::set<ShareHolder> holders;
    for (const auto& [holder, terms] : table.terms) holders.insert(holder);
    for (const auto& [holder, use] : table.past) holders.insert(holder);
    for (const std::string& user : active_users(connection)) holders.insert({ShareKind::user, user});

    api::ShareList list;
    for (const ShareHolder& holder : holders) {
        const ShareBalance& balance = state.balance_of(holder);
        api::ShareStatus& status = list.shares.emplace_back();
        const auto own_terms = table.terms.find(holder);
        status.is_set = own_terms != table.terms.end();
        static_cast<ShareHolder&>(status) = holder;
        if (status.is_set) static_cast<ShareTerms&>(status) = own_terms->second;
        if (const auto group = table.groups.find(holder.name);
            holder.kind == ShareKind::user && group != table.groups.end())
            status.group = group->second;
        status.cores = balance.charged.cores;
        status.devices = to_number(balance.charged.devices);
        status.stored = balance.past.stored;
        status.spent_core_hours = balance.terms.core_hours ? balance.charged.core_hours : 0;
        status.recent_cores = balance.past.recent_cores;
    }
    return list;
}

std::vector<std::string> note_groups(db::Connection& connection, const std::string& owner) {
    std::vector<std::string> groups = auth::group_names_of(owner);
    // While the directory service does not answer, the last answer stands.
    if (!groups.empty()) connection.send(sql::note_membership, owner, db::column(groups, printable));
    return groups;
}

void check_limits(db::Connection& connection, const Admitted& admitted) {
    const Demand& main = admitted.largest().demand;
    ShareState state = read_state_of_owner(connection, main.owner);
    const int node_cores = fewest_node_cores(read_sites(connection));
    for (const ShareBalance* const balance : state.balances_of(main.owner, main.project).all) {
        if (balance->limit_against({}) == ShareLimit::stored)
            fail(ErrorKind::too_large, "{}", describe_limit(*balance, ShareLimit::stored, {}));
        for (const AdmittedGroup& group : admitted.groups) {
            const Charge task = charge_of(group.demand.resources, node_cores);
            // An administrator sets the most cores to 0 to pause tasks, so they are still accepted then.
            const auto limit = balance->terms.max_cores == 0 ? std::nullopt : balance->limit_below(task);
            if (limit)
                refuse("this job could never run: {}", describe_limit(*balance, *limit, task),
                       Remedy{"ask for less"});
        }
    }
}

void check_project(db::Connection& connection, const Demand& demand, const std::vector<std::string>& groups) {
    if (demand.project.empty()) return;
    const ShareTable table{read_share_terms(connection, demand.owner)};
    check_spelling(table, demand.project);
    if (is_member(table.terms_of({ShareKind::project, demand.project}), demand.owner, groups)) return;
    fail(ErrorKind::forbidden, "{} is not a member of the project {}", quote(demand.owner),
         quote(demand.project), Remedy{"name another, or ask the administrator"});
}

void check_room_for_file(db::Connection& connection, const std::string& owner, const std::string& digest,
                         std::int64_t size) {
    bool has_limit = false;
    bool is_counted = false;
    connection.run(sql::find_storage_limit, owner, digest, size).front().read(has_limit, is_counted);
    if (!has_limit || is_counted) return;
    ShareState state = read_state_of_owner(connection, owner);
    for (const ShareBalance* const balance : state.balances_of(owner, "").all) {
        if (!balance->terms.max_stored || balance->past.stored + size < balance->terms.max_stored) continue;
        fail(ErrorKind::too_large, "there is no room for a file of {}, since {}", format_size(size),
             describe_limit(*balance, ShareLimit::stored, {}));
    }
}

}  // namespace htcgrid::store
