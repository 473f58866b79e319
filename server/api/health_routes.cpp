#include "server/api/health_routes.hpp"

#include "infoprovider/formats.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/store/counters.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/service_health.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/why_and_info.hpp"

namespace htcgrid::server {
namespace {

/// A file that holds no certificate counts as expired.
Timestamp expiry_in(std::string_view pem) {
    const auth::Chain chain = auth::read_chain(pem);
    return chain.empty() ? Timestamp{} : auth::expiry_of(chain);
}

std::map<std::string, Timestamp> read_expiries(const ApiContext& context) {
    std::map<std::string, Timestamp> expiries{
        {"dispatcher_certificate", expiry_in(context.dispatcher_certificate)}};
    const std::optional<GridSecurity> security = context.grid_security();
    if (!security) return expiries;
    const auto note = [&](const char* kind, Timestamp time) {
        Timestamp& first = expiries.try_emplace(kind, time).first->second;
        first = std::min(first, time);
    };
    note("host_certificate", expiry_in(try_read_file(security->host_certificate()).value_or("")));
    std::error_code ignored;
    for (const fs::path& file :
         std::vector<fs::path>{fs::directory_iterator{security->authorities(), ignored}, {}}) {
        if (file.extension() == ".0") note("ca_certificate", expiry_in(try_read_file(file).value_or("")));
        if (file.extension() == ".r0") note("revocation_list", auth::expiry_of_revocation_list(file));
    }
    return expiries;
}

Metrics read_metrics(const ApiContext& context, db::Connection& connection) {
    Metrics metrics;
    for (const Outage role : {Outage::dispatcher, Outage::controller})
        metrics.working_copies[std::string{name_of(role)}] =
            store::count_working_copies(connection, context.settings->lease, role);
    const SiteSnapshot snapshot = store::read_site_snapshot(connection);
    for (const SiteInfo& site : snapshot.sites) {
        if (site.definition)
            metrics.has_problem[site.name] =
                find_site_problem({{site}, {}, snapshot.backoffs}, {}).has_value();
    }
    metrics.counters = store::read_counters(connection);
    metrics.longest_wait = store::measure_longest_wait(connection);
    metrics.database_bytes = store::measure_database(connection);
    metrics.expiries = read_expiries(context);
    if (!store::has_file_store()) return metrics;
    std::error_code error;
    if (const fs::space_info space = fs::space(store::path_in_store("."), error); !error) {
        metrics.store_disk_bytes = space.capacity;
        metrics.store_free_bytes = space.available;
    }
    return metrics;
}

}  // namespace

Response show_metrics(Call& call) {
    Response response{.content_type = "text/plain; version=0.0.4; charset=utf-8"};
    try {
        response.body = info::prometheus_metrics(build_overview(call.context, call.connection).load) +
                        info::prometheus_metrics(read_metrics(call.context, call.connection));
    } catch (const Error& error) {
        // With a failed request, monitoring could not tell the database's failure from the gateway's.
        if (error.kind() != ErrorKind::unavailable) throw;
        response.body = info::prometheus_metrics(Load{.version = std::string{version()}, .is_up = false}) +
                        info::prometheus_database_state(false);
    }
    return response;
}

Response show_liveness(Call& /*call*/) {
    return {.body = "{}"};
}

Response show_readiness(Call& call) {
    static_cast<void>(store::read_policy(call.connection));
    return {.body = "{}"};
}

}  // namespace htcgrid::server
