// The fields of the JSON objects about campaigns and private clusters. See fields.hpp.
#pragma once

#include "libhtcgrid/api/fields.hpp"
#include "libhtcgrid/model/campaign_report.hpp"
#include "libhtcgrid/model/cluster_info.hpp"

namespace htcgrid::api {

template <>
struct Fields<LegPlace> {
    static void list(auto& place, auto field) {
        field("component", place.component);
        field("site", place.site);
        field("processes", place.processes);
        field("job", place.job);
    }
};

template <>
struct Fields<Leg> {
    static void list(auto& leg, auto field) {
        field("number", leg.number);
        field("state", leg.state);
        field("started", leg.started);
        field("stops", leg.stops);
        field("ended", leg.ended);
        field("from", leg.from);
        field("reached", leg.reached);
        field("places", leg.places);
        field("note", leg.note);
    }
};

template <>
struct Fields<CampaignQueue> {
    static void list(auto& queue, auto field) {
        field("site", queue.site);
        field("processors", queue.processors);
        field("job", queue.job);
        field("running", queue.is_running);
        field("problem", queue.problem);
    }
};

template <>
struct Fields<CampaignReport> {
    static void list(auto& report, auto field) {
        field("id", report.id);
        field("job", report.job);
        field("note", report.note);
        field("unit", report.unit);
        field("progress", report.progress);
        field("goal", report.goal);
        field("failures", report.failures);
        field("queues", report.queues);
        field("legs", report.legs);
    }
};

template <>
struct Fields<ClusterInfo> {
    static void list(auto& cluster, auto field) {
        field("id", cluster.id);
        field("recipe", cluster.recipe);
        field("site", cluster.site);
        field("nodes", cluster.nodes);
        field("ready", cluster.is_ready);
        field("time_left", cluster.time_left);
        field("environment", cluster.environment);
    }
};

template <>
struct Fields<ClusterList> {
    static void list(auto& all, auto field) { field("clusters", all.clusters); }
};

}  // namespace htcgrid::api
