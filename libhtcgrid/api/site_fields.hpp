// The fields of the JSON objects about sites and partitions. See fields.hpp.
#pragma once

#include "libhtcgrid/api/fields.hpp"

namespace htcgrid::api {

template <>
struct Fields<Installation> {
    static void list(auto& program, auto field) {
        field("name", program.name);
        field("version", program.version);
        field("path", program.path);
        field("setup", program.setup);
    }
};

template <>
struct Fields<SiteDefinition> {
    static void list(auto& site, auto field) {
        field("name", site.name);
        field("scheduler", site.scheduler);
        field("queue", site.queue);
        field("project", site.project);
        field("shared", site.is_shared);
        field("nodes", site.nodes);
        field("cores", site.cores);
        field("memory", site.memory);
        field("gpus", site.gpus);
        field("time", site.time);
        field("max_partitions", site.max_partitions);
        field("max_per_user", site.max_per_user);
        field("max_nodes", site.max_nodes);
        field("core_hours", site.core_hours);
        field("idle", site.idle);
        field("fill", site.fill);
        field("env", site.environment);
        field("arg", site.arguments);
        field("setup", site.setup);
        field("starter", site.starter);
        field("pe", site.parallel_environment);
        field("directory", site.directory);
        field("address", site.address);
        field("poll", site.poll);
        field("patience", site.patience);
        field("ssh", site.ssh);
        field("ssh_arg", site.ssh_arguments);
        field("front", site.front);
        field("architecture", site.architecture);
        field("bandwidth", site.bandwidth);
        field("mpiexec", site.mpiexec);
        field("programs", site.programs);
    }
};

template <>
struct Fields<SiteInfo> {
    static void list(auto& site, auto field) {
        field("name", site.name);
        field("scheduler", site.scheduler);
        field("node", site.node);
        field("time_limit", site.time_limit);
        field("reserved", site.is_reserved);
        field("max_nodes", site.max_nodes);
        field("checked", site.is_checked);
        field("guessed", site.is_guessed);
        field("problem", site.problem);
        field("core_hours_spent", site.core_hours_spent);
        field("settings", site.definition);
        field("architecture", site.architecture);
        field("predicted_wait", site.predicted_wait);
    }
};

template <>
struct Fields<SiteMatch> {
    static void list(auto& match, auto field) {
        field("fits", match.fits);
        field("why_not", match.why_not);
        field("program", match.program);
        field("site", match.site);
    }
};

template <>
struct Fields<Discovery> {
    static void list(auto& discovery, auto field) { field("sites", discovery.sites); }
};

template <>
struct Fields<ComponentPlace> {
    static void list(auto& place, auto field) {
        field("name", place.name);
        field("site", place.site);
        field("nodes", place.nodes);
        field("processes", place.processes);
    }
};

template <>
struct Fields<Layout> {
    static void list(auto& layout, auto field) { field("components", layout.components); }
};

template <>
struct Fields<Quarantine> {
    static void list(auto& node, auto field) {
        field("host", node.host);
        field("time_left", node.time_left);
    }
};

template <>
struct Fields<PartitionInfo> {
    static void list(auto& partition, auto field) {
        field("id", partition.id);
        field("site", partition.site);
        field("state", partition.state);
        field("handle", partition.handle);
        field("launchers", partition.launchers);
        field("capacity", partition.capacity);
        field("busy_cores", partition.used.cores);
        field("age", partition.age);
        field("time_left", partition.time_left);
        field("owner", partition.group.owner);
        field("project", partition.group.project);
        field("mode", partition.group.mode);
        field("job", partition.job);
        field("nodes", partition.nodes);
        field("joined", partition.joined);
        field("tasks", partition.tasks);
        field("finished_tasks", partition.finished_tasks);
        field("run_time", partition.run_time);
        field("reason", partition.reason);
        field("note", partition.note);
        field("failed", partition.has_failed);
        field("quarantined", partition.quarantined);
        field("ordered", partition.ordered);
        field("started", partition.started);
        field("ended", partition.ended);
    }
};

template <>
struct Fields<Usage> {
    static void list(auto& usage, auto field) {
        field("user", usage.user);
        field("project", usage.project);
        field("tasks", usage.tasks);
        field("used_core_hours", usage.used_core_hours);
        field("idle_core_hours", usage.idle_core_hours);
    }
};

template <>
struct Fields<SiteList> {
    static void list(auto& reply, auto field) { field("sites", reply.sites); }
};

template <>
struct Fields<PartitionList> {
    static void list(auto& reply, auto field) { field("partitions", reply.partitions); }
};

template <>
struct Fields<UsageList> {
    static void list(auto& reply, auto field) { field("usage", reply.usage); }
};

template <>
struct Fields<TrialRequest> {
    static void list(auto& request, auto field) { field("project", request.project); }
};

template <>
struct Fields<TrialReport> {
    static void list(auto& report, auto field) {
        field("works", report.works);
        field("why", report.why);
        field("partition", report.partition);
    }
};

template <>
struct Fields<TicketRequest> {
    static void list(auto& request, auto field) {
        field("project", request.project);
        field("mode", request.mode);
        field("time", request.time);
        field("address", request.address);
    }
};

template <>
struct Fields<IssuedTicket> {
    static void list(auto& reply, auto field) {
        field("partition", reply.partition);
        field("ticket", reply.ticket);
    }
};

}  // namespace htcgrid::api
