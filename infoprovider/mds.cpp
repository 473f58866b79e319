// The two XML documents of Globus's MDS4.
#include <pugixml.hpp>
#include <sstream>

#include "infoprovider/formats.hpp"
#include "infoprovider/ldif.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::info {
namespace {

using Pairs = std::initializer_list<std::pair<const char*, std::string>>;

/// The schemas have 32-bit numbers.
std::string as_int32(std::int64_t value) {
    return std::to_string(std::min<std::int64_t>(value, std::numeric_limits<std::int32_t>::max()));
}

std::string minutes_or(std::optional<Duration> time, const char* otherwise) {
    return time ? as_int32(in_glue_units<std::chrono::minutes>(time)) : otherwise;
}

std::string mds_status(const Load& load, const QueueLoad& queue) {
    if (!load.is_up) return "disabled";
    return queue.serving == ServingState::production ? "enabled" : status_word(queue.serving);
}

pugi::xml_node add(pugi::xml_node parent, const char* name, Pairs attributes) {
    pugi::xml_node element = parent.append_child(name);
    for (const auto& [attribute, value] : attributes) element.append_attribute(attribute) = value.c_str();
    return element;
}

std::string text_of(const pugi::xml_document& document, unsigned style) {
    std::ostringstream text;
    document.save(text, " ", style | pugi::format_no_declaration);
    return text.str();
}

}  // namespace

std::string mds_scheduler_document(const Load& load) {
    pugi::xml_document document;
    const pugi::xml_node root =
        add(document, "scheduler", {{"xmlns", "http://mds.globus.org/batchproviders/2004/09"}});
    for (const QueueLoad& queue : load.queues) {
        pugi::xml_node element = add(root, "Queue", {{"name", queue.name}});
        for (const auto& [name, value] :
             Pairs{{"totalnodes", as_int32(queue.slots.total)},
                   {"freenodes", as_int32(queue.slots.free)},
                   {"totalJobs", as_int32(queue.running + queue.waiting + queue.blocked)},
                   {"runningJobs", as_int32(queue.running)},
                   {"maxtime", minutes_or(queue.time_limit, "unlimited")},
                   {"maxCPUtime", "unlimited"},
                   {"maxCount", as_int32(limits::tasks_per_job)},
                   {"maxReqNodes", "1"},
                   {"maxRunningJobs", "unlimited"},
                   {"maxJobsInQueue", "unlimited"},
                   {"maxTotalMemory", "unknown"},
                   {"maxSingleMemory", as_int32(queue.node.memory / mebibyte)},
                   {"whenActive", "unknown"},
                   {"status", mds_status(load, queue)},
                   {"dispatchType", "batch"}}) {
            element.append_child(name).text() = value.c_str();
        }
    }
    return text_of(document, pugi::format_indent);
}

std::string mds_computing_elements(const Load& load) {
    pugi::xml_document document;
    const pugi::xml_node root =
        add(document, "ce:GLUECE", {{"xmlns:ce", "http://mds.globus.org/glue/ce/1.1"}});
    for (const QueueLoad& queue : load.queues) {
        const pugi::xml_node element =
            add(root, "ce:ComputingElement", {{"ce:Name", queue.name}, {"ce:UniqueID", queue.name}});
        add(element, "ce:Info",
            {{"ce:LRMSType", "htcgrid"},
             {"ce:LRMSVersion", load.version},
             {"ce:GRAMVersion", "4.0"},
             {"ce:HostName", load.listing.host},
             {"ce:GatekeeperPort", as_int32(load.listing.port)},
             {"ce:TotalCPUs", as_int32(queue.slots.total)}});
        add(element, "ce:State",
            {{"ce:Status", mds_status(load, queue)},
             {"ce:TotalJobs", as_int32(queue.running + queue.waiting + queue.blocked)},
             {"ce:RunningJobs", as_int32(queue.running)},
             {"ce:WaitingJobs", as_int32(queue.waiting + queue.blocked)},
             {"ce:FreeCPUs", as_int32(queue.slots.free)},
             {"ce:EstimatedResponseTime",
              as_int32(in_glue_units<std::chrono::seconds>(queue.estimated_wait))}});
        add(element, "ce:Policy",
            {{"ce:MaxWallClockTime", minutes_or(queue.time_limit, "-1")},
             {"ce:MaxCPUTime", "-1"},
             {"ce:MaxTotalJobs", "-1"},
             {"ce:MaxRunningJobs", "-1"}});
    }
    return text_of(document, pugi::format_raw);
}

}  // namespace htcgrid::info
