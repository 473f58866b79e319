// ARC's clients drop a job without a word if this document does not say that it fits. So a limit that we do
// not know is given as very large, and the gateway then refuses such a job with its reason.
#include <pugixml.hpp>
#include <sstream>

#include <fmt/core.h>

#include "infoprovider/formats.hpp"
#include "infoprovider/ldif.hpp"
#include "infoprovider/queues.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::info {
namespace {

class Glue2Entity {
public:
    explicit Glue2Entity(pugi::xml_node node) : node_{node} {}

    [[nodiscard]] Glue2Entity child(const char* name) { return Glue2Entity{node_.append_child(name)}; }

    Glue2Entity& add(const char* name, const auto& value) {
        node_.append_child(name).text() = fmt::format("{}", value).c_str();
        return *this;
    }

    Glue2Entity& add_task_counts(const Load& load, const QueueLoad& queue) {
        const std::int64_t waiting = glue_waiting(load, queue.waiting);
        add("TotalJobs", queue.running + waiting + queue.blocked).add("RunningJobs", queue.running);
        return add("WaitingJobs", waiting).add("PreLRMSWaitingJobs", queue.blocked);
    }

private:
    pugi::xml_node node_;
};

void add_arc_endpoint(Glue2Entity endpoint, const Load& load, const ArcListing& listing) {
    endpoint.add("URL", listing.url);
    for (const char* const capability :
         {"executionmanagement.jobcreation", "executionmanagement.jobmanagement",
          "information.discovery.resource", "information.lookup.job", "security.delegation"})
        endpoint.add("Capability", capability);
    endpoint.add("Technology", "rest")
        .add("InterfaceName", "org.nordugrid.arcrest")
        .add("ImplementationName", "htcgrid")
        .add("ImplementationVersion", load.version)
        .add("QualityLevel", "production")
        .add("HealthState", load.is_up ? "ok" : "critical")
        .add("ServingState", name_of(serving_state(load, load.queues.at(0))))
        .add("Staging", "staginginout")
        .add("JobDescription", "emies:adl")
        .add("JobDescription", "nordugrid:xrsl");
    if (!load.outages.empty()) endpoint.add("HealthStateInfo", describe_outages(load.outages));
}

void add_arc_share(Glue2Entity share, const Load& load, const QueueLoad& queue, const std::string& name) {
    share.add("Name", name).add("MappingQueue", queue.name);
    if (queue.time_limit) share.add("MaxWallTime", in_glue_units<std::chrono::seconds>(queue.time_limit));
    share.add("MaxSlotsPerJob", glue_unset)
        .add("MaxMainMemory",
             queue.node.memory > 0 ? std::min(queue.node.memory / mebibyte, glue_unset) : glue_unset)
        .add("MaxVirtualMemory", glue_unset)
        .add("MaxDiskSpace", limits::file_bytes / gibibyte)
        .add("ServingState", name_of(serving_state(load, queue)))
        .add_task_counts(load, queue)
        .add("FreeSlots", queue.slots.free)
        .add("UsedSlots", queue.slots.busy);
    if (queue.estimated_wait)
        share.add("EstimatedAverageWaitingTime", in_glue_units<std::chrono::seconds>(queue.estimated_wait));
}

void add_arc_manager(Glue2Entity manager, const Load& load, const ArcListing& listing) {
    const QueueLoad& whole = load.queues.at(0);
    // TotalSlots is left out, since clients take it for a limit, and it is 0 while no partition runs.
    manager.add("ProductName", "htcgrid")
        .add("ProductVersion", load.version)
        .add("TotalLogicalCPUs", whole.slots.total)
        .add("SlotsUsedByGridJobs", whole.slots.busy)
        .add("WorkingAreaLifeTime", in_glue_units<std::chrono::seconds>(listing.job_lifetime));
    manager.child("ExecutionEnvironments")
        .child("ExecutionEnvironment")
        .add("Platform", load.platform == "x86_64" ? "amd64" : load.platform)
        .add("OSFamily", "linux");
    Glue2Entity environments = manager.child("ApplicationEnvironments");
    for (const auto& [name, version] : listing.environments) {
        Glue2Entity environment = environments.child("ApplicationEnvironment");
        environment.add("AppName", name);
        if (!version.empty()) environment.add("AppVersion", version);
    }
}

}  // namespace

std::string glue2_xml(const Load& load, const ArcListing& listing) {
    pugi::xml_document document;
    pugi::xml_node root = document.append_child("InfoRoot");
    Glue2Entity domain = Glue2Entity{root}.child("Domains").child("AdminDomain");
    root.first_child().append_attribute("xmlns") = "http://schemas.ogf.org/glue/2009/03/spec_2.0_r1";
    domain.add("ID", "urn:ad:" + load.listing.site).add("Name", load.listing.site);
    const std::string id = fmt::format("urn:htcgrid:{}:{}", load.listing.host, load.listing.port);
    Glue2Entity service = domain.child("Services").child("ComputingService");
    service.add("ID", id)
        .add("Name", load.listing.site)
        .add("Capability", "executionmanagement.jobexecution")
        .add("Type", "org.htcgrid.gateway")
        .add("QualityLevel", "production")
        .add_task_counts(load, load.queues.at(0));
    add_arc_endpoint(service.child("ComputingEndpoint").add("ID", id + ":arc"), load, listing);
    for (const QueueLoad& queue : load.queues) {
        const std::string share_id = id + ":share:" + queue.name;
        add_arc_share(service.child("ComputingShare").add("ID", share_id), load, queue, queue.name);
        for (const OrganisationLoad& organisation : queue.organisations) {
            Glue2Entity share = service.child("ComputingShare").add("ID", share_id + ":" + organisation.name);
            add_arc_share(share, load, as_seen_by(queue, organisation.name),
                          queue.name + "_" + organisation.name);
            share.child("MappingPolicy").add("Scheme", "basic").add("Rule", "vo:" + organisation.name);
        }
    }
    add_arc_manager(service.child("ComputingManager").add("ID", id + ":manager"), load, listing);
    std::ostringstream text;
    root.print(text, "", pugi::format_raw);
    return text.str();
}

}  // namespace htcgrid::info
