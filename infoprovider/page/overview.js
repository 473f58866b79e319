// The first view: the gateway at this moment and over time, and the user's jobs.

import { get } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { jobList } from "./job_list.js";
import { loadCharts } from "./load_charts.js";
import { poll } from "./refresh.js";
import { timeRangeChooser } from "./time_range.js";
import { gatewayMessage, notice } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

/** @param {string} name @param {number} figure @param {Content} detail */
function tile(name, figure, detail) {
    return h("div.card", {}, h("dt", {}, name), h("dd", {}, h("b", {}, format.number(figure)), h("span", {}, detail)));
}

function tiles(/** @type {Info} */ { slots, queues, partitions }) {
    const sum = (/** @type {(queue: Info["queues"][0]) => number} */ countOf) =>
        queues.reduce((total, queue) => total + countOf(queue), 0);
    const blocked = sum(queue => queue.counts.waiting + queue.counts.held);
    const queued = partitions.filter(partition => partition.state === "queued" || partition.state === "submitting");
    return h("dl.tiles", {},
        tile("Busy slots", slots.busy, `of ${format.number(slots.total)}`),
        tile("Running tasks", sum(queue => queue.counts.running), `${format.countOf(sum(queue => queue.jobs), "unfinished job")}`),
        tile("Ready tasks", sum(queue => queue.counts.ready), blocked > 0 && `${format.number(blocked)} more to come`),
        tile("Partitions", partitions.length - queued.length,
            queued.length > 0 && h("a", { href: "#/partitions" }, `${format.number(queued.length)} queued`)));
}

/** @param {import("./refresh.js").View} view */
export function overview(view) {
    view.setTitle("Overview");
    const summary = create(h("div.stack", { id: "current" }));
    poll(view, 2000, async () => {
        const info = /** @type {Info} */ (await get("/v1/info"));
        const say = (/** @type {Bytes} */ words) => gatewayMessage(format.sentence(format.text(words)));
        render(summary,
            info.problem && notice(say(info.problem), "failed"),
            info.warnings.map(warning => notice(say(warning), "held")),
            tiles(info));
    });
    const charts = loadCharts(view);
    return [h("header.title", {}, h("h1", {}, "Overview"), timeRangeChooser(charts.refresh.now)), summary, charts.element, jobList(view)];
}
