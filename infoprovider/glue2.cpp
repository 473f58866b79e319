// GLUE 2.0: a service with its endpoints, manager and environment, and a share for each queue and VO.
#include <fmt/core.h>

#include "infoprovider/formats.hpp"
#include "infoprovider/ldif.hpp"
#include "infoprovider/queues.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::info {
namespace {

struct PublishedEndpoint {
    const char* name = nullptr;
    std::string url;
    const char* interface = nullptr;
    const char* version = nullptr;
};

std::vector<PublishedEndpoint> endpoints_of(const GatewayListing& listing) {
    std::vector<PublishedEndpoint> all{{"ws-gram", factory_url(listing), "org.globus.wsgram", "4.0"},
                                       {"api", https_url(listing) + "/v1", "org.htcgrid.api", "1"},
                                       {"arc", https_url(listing) + "/arex", "org.nordugrid.arcrest", "1.1"}};
    if (listing.gatekeeper_port)
        all.push_back({"gram5", "https://" + gatekeeper_contact(listing), "org.globus.gram", "5"});
    return all;
}

class Glue2Writer {
public:
    explicit Glue2Writer(const Load& load) : load_{load} {}

    std::string write() {
        const std::string service = start("GLUE2ServiceID", service_, "GLUE2GroupID=resource,o=glue",
                                          {"GLUE2Service", "GLUE2ComputingService"});
        ldif_.add("GLUE2ServiceType", "org.htcgrid.gateway")
            .add("GLUE2ServiceCapability", "executionmanagement.jobexecution")
            .add("GLUE2ServiceQualityLevel", "production")
            .add("GLUE2ServiceAdminDomainForeignKey", load_.listing.site);
        for (const PublishedEndpoint& endpoint : endpoints_) add_endpoint(service, endpoint);
        add_manager(service);
        for (const QueueLoad& queue : load_.queues) {
            for (const std::string& vo : load_.listing.vos) add_share(service, as_seen_by(queue, vo), vo);
        }
        return ldif_.text();
    }

private:
    std::string start(std::string_view attribute, const std::string& id, std::string_view parent,
                      std::initializer_list<std::string_view> classes) {
        constexpr int valid_seconds = 600;
        std::string name = ldif_.start(attribute, id, parent, classes);
        ldif_.add("GLUE2EntityCreationTime", format_utc(load_.at)).add("GLUE2EntityValidity", valid_seconds);
        return name;
    }

    [[nodiscard]] std::string id_of(const PublishedEndpoint& endpoint) const {
        return service_ + ":" + endpoint.name;
    }

    void add_endpoint(const std::string& service, const PublishedEndpoint& endpoint) {
        const std::string id = id_of(endpoint);
        const std::string name =
            start("GLUE2EndpointID", id, service, {"GLUE2Endpoint", "GLUE2ComputingEndpoint"});
        ldif_.add("GLUE2EndpointURL", endpoint.url)
            .add("GLUE2EndpointInterfaceName", endpoint.interface)
            .add("GLUE2EndpointInterfaceVersion", endpoint.version)
            .add("GLUE2EndpointImplementationName", "htcgrid")
            .add("GLUE2EndpointImplementationVersion", load_.version)
            .add("GLUE2EndpointQualityLevel", "production")
            .add("GLUE2EndpointHealthState", load_.is_up ? "ok" : "critical")
            .add("GLUE2EndpointServingState", name_of(serving_state(load_, load_.queues.at(0))))
            .add("GLUE2EndpointServiceForeignKey", service_);
        if (!load_.outages.empty())
            ldif_.add("GLUE2EndpointHealthStateInfo", describe_outages(load_.outages));
        start("GLUE2PolicyID", id + ":policy", name, {"GLUE2Policy", "GLUE2AccessPolicy"});
        ldif_.add("GLUE2PolicyScheme", "org.glite.standard").add("GLUE2AccessPolicyEndpointForeignKey", id);
        for (const std::string& vo : load_.listing.vos) ldif_.add("GLUE2PolicyRule", "VO:" + vo);
    }

    void add_manager(const std::string& service) {
        const QueueLoad& whole = load_.queues.at(0);
        const std::string manager = service_ + ":manager";
        start("GLUE2ManagerID", manager, service, {"GLUE2Manager", "GLUE2ComputingManager"});
        ldif_.add("GLUE2ManagerProductName", "htcgrid")
            .add("GLUE2ManagerProductVersion", load_.version)
            .add("GLUE2ManagerServiceForeignKey", service_)
            .add("GLUE2ComputingManagerTotalSlots", whole.slots.total)
            .add("GLUE2ComputingManagerSlotsUsedByGridJobs", whole.slots.busy);
        start("GLUE2ResourceID", environment_, service, {"GLUE2Resource", "GLUE2ExecutionEnvironment"});
        ldif_.add("GLUE2ResourceManagerForeignKey", manager)
            .add("GLUE2ExecutionEnvironmentPlatform", load_.platform == "x86_64" ? "amd64" : load_.platform)
            .add("GLUE2ExecutionEnvironmentLogicalCPUs", whole.node.cores)
            .add("GLUE2ExecutionEnvironmentMainMemorySize", whole.node.memory / mebibyte)
            .add("GLUE2ExecutionEnvironmentOSFamily", "linux")
            .add("GLUE2ExecutionEnvironmentConnectivityIn", "UNDEFINED")
            .add("GLUE2ExecutionEnvironmentConnectivityOut", "UNDEFINED");
    }

    void add_share(const std::string& service, const QueueLoad& queue, const std::string& vo) {
        const std::string share = fmt::format("{}:share:{}:{}", service_, queue.name, vo);
        const std::int64_t waiting = glue_waiting(load_, queue.waiting);
        const std::string name = start("GLUE2ShareID", share, service, {"GLUE2Share", "GLUE2ComputingShare"});
        ldif_.add("GLUE2ShareServiceForeignKey", service_)
            .add("GLUE2ShareResourceForeignKey", environment_)
            .add("GLUE2ComputingShareServingState", name_of(serving_state(load_, queue)))
            .add("GLUE2ComputingShareMappingQueue", queue.name)
            .add("GLUE2ComputingShareMaxWallTime", in_glue_units<std::chrono::seconds>(queue.time_limit))
            .add("GLUE2ComputingShareFreeSlots", queue.slots.free)
            .add("GLUE2ComputingShareUsedSlots", queue.slots.busy)
            .add("GLUE2ComputingShareRunningJobs", queue.running)
            .add("GLUE2ComputingShareWaitingJobs", waiting)
            .add("GLUE2ComputingSharePreLRMSWaitingJobs", queue.blocked)
            .add("GLUE2ComputingShareTotalJobs", queue.running + waiting + queue.blocked)
            .add("GLUE2ComputingShareEstimatedAverageWaitingTime",
                 in_glue_units<std::chrono::seconds>(queue.estimated_wait));
        for (const PublishedEndpoint& endpoint : endpoints_) {
            ldif_.add("GLUE2ShareEndpointForeignKey", id_of(endpoint))
                .add("GLUE2ComputingShareComputingEndpointForeignKey", id_of(endpoint));
        }
        start("GLUE2PolicyID", share + ":policy", name, {"GLUE2Policy", "GLUE2MappingPolicy"});
        ldif_.add("GLUE2PolicyScheme", "org.glite.standard")
            .add("GLUE2PolicyRule", "VO:" + vo)
            .add("GLUE2MappingPolicyShareForeignKey", share);
    }

    const Load& load_;
    Ldif ldif_;
    std::string service_ = fmt::format("urn:htcgrid:{}:{}", load_.listing.host, load_.listing.port);
    std::vector<PublishedEndpoint> endpoints_ = endpoints_of(load_.listing);
    std::string environment_ = service_ + ":nodes";
};

}  // namespace

std::string glue2_ldif(const Load& load) {
    return Glue2Writer{load}.write();
}

}  // namespace htcgrid::info
