// GLUE 1.3: a CE for each queue, with a view for each VO, and one cluster.
#include <fmt/core.h>

#include "infoprovider/formats.hpp"
#include "infoprovider/ldif.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::info {
namespace {

constexpr std::string_view base = "Mds-Vo-name=resource,o=grid";

std::string start(Ldif& ldif, std::string_view kind, std::string_view attribute, std::string_view id,
                  std::string_view parent) {
    std::string name = ldif.start(attribute, id, parent, {kind, "GlueKey", "GlueSchemaVersion"});
    ldif.add("GlueSchemaVersionMajor", 1).add("GlueSchemaVersionMinor", 3);
    return name;
}

std::string id_of(const Load& load, const QueueLoad& queue) {
    return fmt::format("{}:{}/htcgrid-{}", load.listing.host, load.listing.port, queue.name);
}

void add_state(Ldif& ldif, const Load& load, const QueueLoad& queue) {
    const std::int64_t waiting = glue_waiting(load, queue.waiting + queue.blocked);
    const std::int64_t wait = in_glue_units<std::chrono::seconds>(queue.estimated_wait);
    ldif.add("GlueCEStateRunningJobs", queue.running)
        .add("GlueCEStateWaitingJobs", waiting)
        .add("GlueCEStateTotalJobs", queue.running + waiting)
        .add("GlueCEStateFreeJobSlots", queue.slots.free)
        .add("GlueCEStateEstimatedResponseTime", wait);
}

void add_queue(Ldif& ldif, const Load& load, const QueueLoad& queue) {
    const GatewayListing& listing = load.listing;
    const std::string id = id_of(load, queue);
    const std::string name = start(ldif, "GlueCE", "GlueCEUniqueID", id, base);
    ldif.add("GlueCEName", queue.name)
        .add("GlueCEImplementationName", "htcgrid")
        .add("GlueCEImplementationVersion", load.version)
        .add("GlueCEInfoHostName", listing.host)
        .add("GlueCEInfoGatekeeperPort", listing.port)
        .add("GlueCEInfoContactString", factory_url(listing))
        .add("GlueCEInfoLRMSType", "htcgrid")
        .add("GlueCEInfoTotalCPUs", queue.slots.total)
        .add("GlueCEStateStatus", load.is_up ? "Production" : "Closed")
        .add("GlueCEStateFreeCPUs", queue.slots.free);
    add_state(ldif, load, queue);
    ldif.add("GlueCEPolicyAssignedJobSlots", queue.slots.total)
        .add("GlueCEPolicyMaxWallClockTime", in_glue_units<std::chrono::minutes>(queue.time_limit))
        .add("GlueForeignKey", "GlueClusterUniqueID=" + listing.host);
    for (const std::string& vo : listing.vos) ldif.add("GlueCEAccessControlBaseRule", "VO:" + vo);
    for (const std::string& vo : listing.vos) {
        start(ldif, "GlueVOView", "GlueVOViewLocalID", vo, name);
        ldif.add("GlueChunkKey", "GlueCEUniqueID=" + id).add("GlueCEAccessControlBaseRule", "VO:" + vo);
        add_state(ldif, load, queue);
    }
}

void add_cluster(Ldif& ldif, const Load& load) {
    const std::string& host = load.listing.host;
    const QueueLoad& whole = load.queues.at(0);
    const std::string name = start(ldif, "GlueCluster", "GlueClusterUniqueID", host, base);
    ldif.add("GlueClusterName", host).add("GlueForeignKey", "GlueSiteUniqueID=" + load.listing.site);
    for (const QueueLoad& queue : load.queues)
        ldif.add("GlueForeignKey", "GlueCEUniqueID=" + id_of(load, queue));
    start(ldif, "GlueSubCluster", "GlueSubClusterUniqueID", host, name);
    ldif.add("GlueChunkKey", "GlueClusterUniqueID=" + host)
        .add("GlueSubClusterLogicalCPUs", whole.slots.total)
        .add("GlueHostArchitecturePlatformType", load.platform)
        .add("GlueHostArchitectureSMPSize", whole.node.cores)
        .add("GlueHostMainMemoryRAMSize", whole.node.memory / mebibyte)
        .add("GlueHostOperatingSystemName", "Linux");
}

}  // namespace

std::string glue1_ldif(const Load& load) {
    Ldif ldif;
    for (const QueueLoad& queue : load.queues) add_queue(ldif, load, queue);
    add_cluster(ldif, load);
    return ldif.text();
}

}  // namespace htcgrid::info
