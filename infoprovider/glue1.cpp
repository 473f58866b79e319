// GLUE 1.3: a CE for each queue and GRAM protocol, with a view for each VO, and one cluster.
#include <fmt/core.h>

#include "infoprovider/formats.hpp"
#include "infoprovider/ldif.hpp"
#include "infoprovider/queues.hpp"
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

struct Gatekeeper {
    std::string id_prefix;  // With a queue's name it is the id of a CE.
    int port = 0;
    std::string contact;
    const char* version = nullptr;
};

std::vector<Gatekeeper> gatekeepers_of(const GatewayListing& listing) {
    std::vector<Gatekeeper> all{{fmt::format("{}:{}/htcgrid-", listing.host, listing.port), listing.port,
                                 factory_url(listing), "4.0"}};
    if (const auto port = listing.gatekeeper_port)
        all.push_back({gatekeeper_contact(listing) + "-", *port, gatekeeper_contact(listing), "5"});
    return all;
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

void add_queue(Ldif& ldif, const Load& load, const Gatekeeper& gatekeeper, const QueueLoad& queue) {
    const GatewayListing& listing = load.listing;
    const std::string id = gatekeeper.id_prefix + queue.name;
    const std::string name = start(ldif, "GlueCE", "GlueCEUniqueID", id, base);
    ldif.add("GlueCEName", queue.name)
        .add("GlueCEImplementationName", "htcgrid")
        .add("GlueCEImplementationVersion", load.version)
        .add("GlueCEInfoHostName", listing.host)
        .add("GlueCEInfoGatekeeperPort", gatekeeper.port)
        .add("GlueCEInfoGRAMVersion", gatekeeper.version)
        .add("GlueCEInfoContactString", gatekeeper.contact)
        .add("GlueCEInfoLRMSType", "htcgrid")
        .add("GlueCEInfoTotalCPUs", queue.slots.total)
        .add("GlueCEStateStatus", status_word(serving_state(load, queue)))
        .add("GlueCEStateFreeCPUs", queue.slots.free);
    add_state(ldif, load, queue);
    ldif.add("GlueCEPolicyAssignedJobSlots", queue.slots.total)
        .add("GlueCEPolicyMaxWallClockTime", in_glue_units<std::chrono::minutes>(queue.time_limit))
        .add("GlueForeignKey", "GlueClusterUniqueID=" + listing.host);
    for (const std::string& vo : listing.vos) ldif.add("GlueCEAccessControlBaseRule", "VO:" + vo);
    for (const std::string& vo : listing.vos) {
        start(ldif, "GlueVOView", "GlueVOViewLocalID", vo, name);
        ldif.add("GlueChunkKey", "GlueCEUniqueID=" + id).add("GlueCEAccessControlBaseRule", "VO:" + vo);
        add_state(ldif, load, as_seen_by(queue, vo));
    }
}

void add_cluster(Ldif& ldif, const Load& load) {
    const std::string& host = load.listing.host;
    const QueueLoad& whole = load.queues.at(0);
    const std::string name = start(ldif, "GlueCluster", "GlueClusterUniqueID", host, base);
    ldif.add("GlueClusterName", host).add("GlueForeignKey", "GlueSiteUniqueID=" + load.listing.site);
    for (const Gatekeeper& gatekeeper : gatekeepers_of(load.listing)) {
        for (const QueueLoad& queue : load.queues)
            ldif.add("GlueForeignKey", "GlueCEUniqueID=" + gatekeeper.id_prefix + queue.name);
    }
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
    for (const Gatekeeper& gatekeeper : gatekeepers_of(load.listing)) {
        for (const QueueLoad& queue : load.queues) add_queue(ldif, load, gatekeeper, queue);
    }
    add_cluster(ldif, load);
    return ldif.text();
}

}  // namespace htcgrid::info
