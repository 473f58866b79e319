// Prometheus's text format.
#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "infoprovider/formats.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::info {
namespace {

/// Each value is paired with its label `state`. An empty state means no label.
using Samples = std::vector<std::pair<std::string_view, double>>;

std::string label(std::string_view name, std::string_view value) {
    return fmt::format("{}=\"{}\"", name,
                       replace_all(replace_all(printable(value), "\\", "\\\\"), "\"", "\\\""));
}

std::string heading(std::string_view name, std::string_view help) {
    return fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, help);
}

std::string gauge(const Load& load, std::string_view name, std::string_view help,
                  const std::function<Samples(const QueueLoad&)>& samples) {
    std::string text = heading(name, help);
    for (const QueueLoad& queue : load.queues) {
        for (const auto& [state, value] : samples(queue)) {
            text += fmt::format("{}{{{}{}}} {}\n", name, label("queue", queue.name),
                                state.empty() ? "" : "," + label("state", state), value);
        }
    }
    return text;
}

std::string outage_gauge(const Load& load) {
    std::string text = heading("htcgrid_outage", "Whether this cause keeps the gateway from running tasks.");
    for (const Outage outage : {Outage::disk_full, Outage::dispatcher, Outage::controller}) {
        text += fmt::format("htcgrid_outage{{{}}} {}\n", label("cause", name_of(outage)),
                            std::ranges::count(load.outages, outage));
    }
    return text;
}

}  // namespace

std::string prometheus_metrics(const Load& load) {
    using Queue = const QueueLoad&;
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    return heading("htcgrid_up", "Whether the gateway answers and has no outage.") +
           fmt::format("htcgrid_up {:d}\n", load.is_up) + outage_gauge(load) +
           heading("htcgrid_build_info", "The gateway's version.") +
           fmt::format("htcgrid_build_info{{{}}} 1\n", label("version", load.version)) +
           gauge(
               load, "htcgrid_slots",
               "Cores in running partitions. The queue 'default' is the whole gateway.",
               [](Queue queue) { return Samples{{"busy", queue.slots.busy}, {"free", queue.slots.free}}; }) +
           gauge(load, "htcgrid_utilisation_ratio", "The share of the slots that is busy.",
                 [](Queue queue) { return Samples{{"", queue.utilisation}}; }) +
           gauge(load, "htcgrid_partitions", "Allocations from sites.",
                 [](Queue queue) {
                     return Samples{{"running", queue.running_partitions},
                                    {"queued", queue.queued_partitions}};
                 }) +
           gauge(load, "htcgrid_tasks", "Unfinished tasks. Those blocked are held, or wait for parents.",
                 [&](Queue queue) {
                     return Samples{{"running", real(queue.running)},
                                    {"waiting", real(queue.waiting)},
                                    {"blocked", real(queue.blocked)}};
                 }) +
           gauge(load, "htcgrid_estimated_wait_seconds",
                 "How long the slots would take over the waiting tasks.", [](Queue queue) {
                     return queue.estimated_wait ? Samples{{"", in_seconds(*queue.estimated_wait)}}
                                                 : Samples{};
                 });
}

}  // namespace htcgrid::info
