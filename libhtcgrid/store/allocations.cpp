#include "libhtcgrid/store/allocations.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/site.hpp"
#include "schemas/allocations.sql.hpp"

namespace htcgrid::store {

PartitionId put_allocation(Database& database, const std::string& owner,
                           const api::AllocationRequest& request) {
    db::Connection& connection = database.connection();
    const std::string site = allocation_site;
    connection.run(sql::add_allocation_site, site);
    const auto partition = connection
                               .run(sql::put_allocation, site, owner, sha256(request.secret),
                                    fmt::format("{}", fmt::join(request.sites, ",")),
                                    printable(request.batch_job), request.nodes, request.time)
                               .front()
                               .next<PartitionId>();
    // Dispatchers read the lists when they look for pending actions.
    database.announce({.work = true, .pending_actions = true, .partitions = true});
    return partition;
}

std::map<LauncherId, std::string> read_command_sites(db::Connection& connection) {
    std::map<LauncherId, std::string> sites;
    for (db::Row row : connection.run(sql::read_command_sites)) {
        const auto launcher = row.next<LauncherId>();
        row.read(sites[launcher]);
    }
    return sites;
}

}  // namespace htcgrid::store
