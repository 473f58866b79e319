#include "libhtcgrid/store/share_use.hpp"

#include <algorithm>
#include <numbers>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/site.hpp"
#include "schemas/shares.sql.hpp"

namespace htcgrid::store {
namespace {

std::optional<double> from_thousandths(std::optional<Amount> amount) {
    return amount ? std::optional{to_number(*amount)} : std::nullopt;
}

}  // namespace

std::map<ShareHolder, ShareTerms> read_share_terms(db::Connection& connection,
                                                   const std::optional<std::string>& owner) {
    std::map<ShareHolder, ShareTerms> all;
    for (db::Row row : connection.run(sql::read_shares, owner)) {
        ShareHolder holder;
        row.read(holder.kind, holder.name);
        ShareTerms& terms = all[holder];
        terms.weight = from_thousandths(row.next<std::optional<Amount>>());
        row.read(terms.max_cores, terms.max_gpus, terms.max_stored);
        terms.core_hours = from_thousandths(row.next<std::optional<Amount>>());
        terms.members = comma_list(row.next<std::string_view>());
    }
    return all;
}

std::shared_ptr<ShareTable> read_share_table(db::Connection& connection, Duration half_life,
                                             const std::optional<std::string>& owner) {
    auto table = std::make_shared<ShareTable>();
    table->terms = read_share_terms(connection, owner);
    const bool has_common_storage = std::ranges::any_of(table->terms, [](const auto& entry) {
        return entry.first.kind != ShareKind::user && entry.second.max_stored;
    });
    const std::optional<std::string> wanted = has_common_storage ? std::nullopt : owner;
    for (db::Row row : connection.run(sql::read_groups_of_owners, wanted)) {
        const auto user = row.next<std::string>();
        row.read(table->groups[user]);
    }
    // A steady use of one core decays to this many core-seconds.
    const double seconds_per_core = in_seconds(half_life) / std::numbers::ln2;
    for (db::Row row : connection.run(sql::read_past_use, wanted, half_life)) {
        const auto user = row.next<std::string>();
        const auto project = row.next<std::string>();
        const auto stored = row.next<std::int64_t>();
        table->add_past_use(user, project, {stored, to_number(row.next<Amount>()) / seconds_per_core});
    }
    return table;
}

void charge_running_tasks(db::Connection& connection, ShareState& state, Counted counted) {
    for (db::Row row : connection.run(sql::read_running_use, state.table().has_budgets())) {
        const auto kind = find_name<ShareKind>(row.next<std::string_view>());
        const auto name = row.next<std::string>();
        const auto project = row.next<std::string>();
        const Amount devices_per_node = row.next<Amounts>()[gpu_resource];
        const auto next_counted = [&] {
            const auto claimed = row.next<std::int64_t>();
            const auto started = row.next<std::int64_t>();
            return counted == Counted::claimed ? claimed : started;
        };
        Charge charge;
        charge.devices = devices_per_node * next_counted();
        charge.cores = next_counted();
        charge.core_hours = core_hours(row.next<std::int64_t>(), std::chrono::milliseconds{1});
        if (kind) {
            state.balance_of({*kind, name}).charged += charge;
        } else {
            state.balances_of(name, project).charge(charge);
        }
    }
}

void lock_limits(db::Connection& connection) {
    connection.send(sql::lock_limits);
}

void sum_up_use(db::Connection& connection, Duration half_life) {
    connection.send(sql::lock_use_totals);
    connection.send(sql::sum_up_use_changes, half_life);
}

}  // namespace htcgrid::store
