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

std::string heading(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

std::string single(std::string_view name, std::string_view help, auto value) {
    return heading(name, help) + fmt::format("{} {}\n", name, value);
}

/// Writes a sample for each entry of a map. By Prometheus's convention a name that ends in _total is a
/// counter.
std::string labelled(std::string_view name, std::string_view help, std::string_view key, const auto& values) {
    std::string text = heading(name, help, name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [which, value] : values)
        text += fmt::format("{}{{{}}} {:d}\n", name, label(key, which), value);
    return text;
}

/// Every series is there from the start, so that a rule sees its first increase.
std::string counter_metrics(const Metrics& metrics) {
    MetricCounters counters = metrics.counters;
    counters.attempts.try_emplace("done");
    for (const char* const reason : Names<Reason>::words) {
        if (parse_name<Reason>(reason) <= Reason::cancelled) counters.attempts.try_emplace(reason);
    }
    for (const auto& [site, has_problem] : metrics.has_problem) counters.scheduler_errors.try_emplace(site);
    constexpr std::string_view delay = "htcgrid_dispatch_delay_seconds";
    return labelled("htcgrid_attempts_total", "Attempts that have ended, by their outcome.", "outcome",
                    counters.attempts) +
           labelled("htcgrid_scheduler_errors_total", "Commands of a batch scheduler that have failed.",
                    "site", counters.scheduler_errors) +
           heading(delay, "How long a dispatcher takes to record reports and to claim the next tasks.",
                   "summary") +
           fmt::format("{0}_sum {1}\n{0}_count {2}\n", delay, in_seconds(counters.round_time),
                       counters.rounds);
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
           gauge(load, "htcgrid_serving", "Whether an administrator has drained or closed the queue.",
                 [](Queue queue) {
                     return Samples{{"draining", queue.serving == ServingState::draining},
                                    {"closed", queue.serving == ServingState::closed}};
                 }) +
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

std::string prometheus_database_state(bool is_up) {
    return single("htcgrid_database_up", "Whether the database answers this gateway.", is_up ? 1 : 0);
}

std::string prometheus_metrics(const Metrics& metrics) {
    std::map<std::string, std::int64_t> expiries;
    for (const auto& [kind, time] : metrics.expiries)
        expiries[kind] = time.time_since_epoch() / std::chrono::seconds{1};
    std::string text =
        prometheus_database_state(true) +
        labelled("htcgrid_role_copies", "Copies of the role that are working.", "role",
                 metrics.working_copies) +
        labelled("htcgrid_site_problem",
                 "Whether the site's scheduler fails, or its partitions fail to start.", "site",
                 metrics.has_problem) +
        counter_metrics(metrics) +
        single("htcgrid_longest_wait_seconds",
               "The age of the oldest job that is ready and has started no task.",
               in_seconds(metrics.longest_wait)) +
        single("htcgrid_database_bytes", "The size of the database.", metrics.database_bytes) +
        labelled("htcgrid_expiry_timestamp_seconds",
                 "When the first certificate or revocation list of the kind expires.", "kind", expiries);
    if (metrics.store_disk_bytes && metrics.store_free_bytes) {
        text += single("htcgrid_store_disk_bytes", "The size of the file store's disk.",
                       *metrics.store_disk_bytes) +
                single("htcgrid_store_free_bytes", "What is free on the file store's disk.",
                       *metrics.store_free_bytes);
    }
    return text;
}

}  // namespace htcgrid::info
