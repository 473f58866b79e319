#include "libhtcgrid/store/service_health.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "libhtcgrid/db/disk_full.hpp"
#include "schemas/server_state.sql.hpp"

namespace htcgrid::store {
namespace {

/// A dispatcher that fails drops its launchers, and succeeds until they are back. So trouble is shown this
/// long.
constexpr Duration trouble_memory = std::chrono::seconds{15};

constexpr std::string_view disk_trouble = ", disk full";
constexpr std::string_view other_trouble = ", failing";

std::string connection_name(Outage role, std::string_view trouble = {}) {
    return fmt::format("htcgrid {}{}", name_of(role), trouble);
}

std::vector<std::string> active_services(db::Connection& connection, Duration lease) {
    const Duration longest_rest = lease / 2 + std::chrono::seconds{3};
    return connection.run(sql::list_active_services, longest_rest).first_column<std::string>();
}

}  // namespace

ServiceHealth::ServiceHealth(db::Connection& connection, Outage role) : connection_{connection}, role_{role} {
    connection_.set_name(connection_name(role_));
    reconnect();
}

void ServiceHealth::report(const std::optional<Error>& failure) {
    // A lost connection needs no report: it is missing from PostgreSQL's list for as long as it is lost.
    if (failure && failure->kind() == ErrorKind::internal) failed_at_ = Clock::now();
    std::string_view trouble;
    if (failed_at_ && Clock::now() - *failed_at_ < trouble_memory) trouble = other_trouble;
    if (db::DiskFullReports::any_within(trouble_memory)) trouble = disk_trouble;
    if (std::exchange(trouble_, trouble) != trouble) connection_.set_name(connection_name(role_, trouble));
}

void ServiceHealth::reconnect() {
    try {
        connection_.drop_if_unresponsive();
        static_cast<void>(connection_.socket());
    } catch (const Error&) {  // NOLINT(*-empty-catch): the service's next round meets the failure and logs it
    }
}

int count_working_copies(db::Connection& connection, Duration lease, Outage role) {
    return static_cast<int>(std::ranges::count(active_services(connection, lease), connection_name(role)));
}

std::vector<Outage> find_outages(db::Connection& connection, Duration lease) {
    const std::vector<std::string> names = active_services(connection, lease);
    const auto has = [&](const std::string& name) { return std::ranges::count(names, name) > 0; };
    bool is_disk_full = db::DiskFullReports::any_within(trouble_memory);
    std::vector<Outage> outages;
    for (const Outage role : {Outage::dispatcher, Outage::controller}) {
        if (has(connection_name(role, disk_trouble))) {
            is_disk_full = true;
        } else if (!has(connection_name(role))) {
            outages.push_back(role);
        }
    }
    if (is_disk_full) outages.insert(outages.begin(), Outage::disk_full);
    return outages;
}

}  // namespace htcgrid::store
