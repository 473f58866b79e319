// The fields of the JSON objects that were made for the status page. See fields.hpp.
#pragma once

#include "libhtcgrid/api/fields.hpp"
#include "libhtcgrid/api/logins.hpp"
#include "libhtcgrid/model/history.hpp"
#include "libhtcgrid/model/summary.hpp"

namespace htcgrid::api {

template <>
struct Fields<Link> {
    static void list(auto& link, auto field) {
        field("code", link.code);
        field("expires", link.expires);
        field("port", link.port);
    }
};

template <>
struct Fields<PageAddress> {
    static void list(auto& address, auto field) {
        field("url", address.url);
        field("port", address.port);
        field("expires", address.expires);
    }
};

template <>
struct Fields<LoginRequest> {
    static void list(auto& request, auto field) { field("code", request.code); }
};

template <>
struct Fields<Login> {
    static void list(auto& login, auto field) {
        field("token", login.token);
        field("user", login.user);
        field("expires", login.expires);
    }
};

template <>
struct Fields<HistoryPoint> {
    static void list(auto& point, auto field) {
        field("at", point.at);
        field("slots", point.slots);
        field("busy", point.busy);
        field("throughput", point.throughput);
    }
};

template <>
struct Fields<History> {
    static void list(auto& history, auto field) {
        field("step", history.step);
        field("points", history.points);
    }
};

template <>
struct Fields<FailureGroup> {
    static void list(auto& group, auto field) {
        field("reason", group.reason);
        field("exit_code", group.exit_code);
        field("signal", group.signal);
        field("tasks", group.tasks);
        field("examples", group.examples);
    }
};

template <>
struct Fields<JobSummary> {
    static void list(auto& summary, auto field) {
        field("command", summary.command);
        field("directory", summary.directory);
        field("site", summary.site);
        field("failures", summary.failures);
        field("run_times", summary.run_times);
        field("peak_memory", summary.peak_memory);
    }
};

template <>
struct Fields<GraphNode> {
    static void list(auto& node, auto field) {
        field("index", node.index);
        field("name", node.name);
        field("state", node.state);
    }
};

template <>
struct Fields<JobGraph> {
    static void list(auto& graph, auto field) {
        field("nodes", graph.nodes);
        field("edges", graph.edges);
        field("whole", graph.is_whole);
    }
};

}  // namespace htcgrid::api
