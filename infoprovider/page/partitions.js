// Allocations on a timeline, and the sites that they come from.

import { get, now } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { poll } from "./refresh.js";
import { clockTicks } from "./scales.js";
import { chosenTimeRange, timeRangeChooser } from "./time_range.js";
import { badge, cardHeading, linkTo, remark, table } from "./widgets.js";

const MAX_ROWS = 100;
/** The timeline goes on past this moment, by this fraction of the time before it. */
const AHEAD = 0.15;

/** @type {Record<Partition["state"], State>} */
const COLOURS = { submitting: "held", queued: "held", running: "running", draining: "running", ended: "cancelled" };

/** @typedef {{ from: number, now: number, to: number }} Window */

/** @param {Window} window @param {number} time */
function percent({ from, to }, time) {
    return (100 * (Math.min(Math.max(time, from), to) - from)) / (to - from);
}

/** @param {Partition} partition @param {Window} window */
function track({ ordered, started, ended, time_left: timeLeft, failed }, window) {
    const segment = (/** @type {string} */ kind, /** @type {number} */ from, /** @type {number} */ to) => {
        const [left, right] = [percent(window, from), percent(window, to)];
        return right > left && h("i", { key: kind, class: kind, style: { left: `${left}%`, width: `${right - left}%` } });
    };
    const end = ended ?? window.now;
    const description = `Ordered at ${format.dateAndTime(ordered, true)}, queued for ${format.duration((started ?? end) - ordered)}` +
        (started === null ? "" : `, ran for ${format.duration(end - started)}`);
    return h("div.track", { "role": "img", "aria-label": description, "title": description },
        segment("held", ordered, started ?? end),
        started !== null && segment(failed ? "failed" : "running", started, end),
        started !== null && timeLeft !== null && segment("ahead", end, end + timeLeft),
        h("b", { style: { left: `${percent(window, window.now)}%` } }));
}

/** @param {Partition} partition @param {number} time */
function stateDetail(partition, time) {
    const { state, capacity, time_left: timeLeft } = partition;
    if (state === "queued" || state === "submitting") return `for ${format.coarseDuration(time - partition.ordered)}`;
    if (state === "ended") return `after ${format.countOf(partition.finished_tasks, "task")}`;
    const left = timeLeft === null ? "" : `, ${format.coarseDuration(timeLeft)} left`;
    return `${format.number(partition.busy_cores)} of ${format.countOf(capacity.cores, "slot")} busy${left}`;
}

/** @param {Partition} partition @param {Window} window */
function entry(partition, window) {
    const { id, site, nodes, job, reason, note, failed, state } = partition;
    const origin = nodes > 0 ? [partition.handle && `batch job ${format.line(partition.handle)}`, format.countOf(nodes, "node")] : [];
    return h("li", { key: id },
        h("div.name", {},
            h("span", {}, h("span.id", {}, `${id}`), site),
            remark(origin.filter(Boolean).join(", "), job !== null && [", for ", h("a", { href: linkTo(job) }, `job ${job}`)])),
        h("div.state", {}, failed ? badge("failed") : badge(COLOURS[state], state), remark(stateDetail(partition, window.now))),
        h("div.time", {},
            track(partition, window),
            reason && h("span.reason", {}, "The scheduler says: ", h("b", {}, format.line(reason))),
            note && remark(format.sentence(format.line(note)))));
}

function timeline(/** @type {Partition[]} */ partitions, /** @type {number} */ span) {
    const time = now();
    const window = { from: time - span, now: time, to: time + AHEAD * span };
    const shown = partitions
        .filter(({ ended }) => ended === null || ended > window.from)
        .sort((one, other) => Number(one.ended !== null) - Number(other.ended !== null) || other.id - one.id);
    const tick = (/** @type {number} */ at, /** @type {string} */ words) => h("span", { style: { left: `${percent(window, at)}%` } }, words);
    const ticks = clockTicks(window.from + 0.05 * span, time - 0.12 * span, 4).map(at => tick(at, format.timeOfDay(at)));
    const legend = h("span.legend", {}, h("span.held", {}, "queued"), h("span.running", {}, "running"), h("span.ahead", {}, "time left"));
    if (shown.length === 0) return [cardHeading("Timeline"), h("p.empty", {}, "No partitions in this time. They are ordered when there is work.")];
    return [
        cardHeading("Timeline", legend),
        h("ul.timeline", {},
            h("li.axis", { "aria-hidden": "true" }, h("div.time", {}, ticks, tick(time, "now"))),
            shown.slice(0, MAX_ROWS).map(partition => entry(partition, window))),
        shown.length > MAX_ROWS && h("footer", {}, remark("There are more: see ", h("code", {}, "htcgrid partitions --all"))),
    ];
}

export function describeNode(/** @type {Capacity} */ { cores, memory, ...named }) {
    const parts = [cores > 0 && format.countOf(cores, "core"), memory > 0 && format.size(memory), ...format.amounts(named)];
    return parts.filter(Boolean).join(", ");
}

function siteRow(/** @type {Site} */ site) {
    const { settings } = site;
    const cells = [
        site.name,
        [site.scheduler, settings?.queue && `, queue ${format.line(settings.queue)}`],
        describeNode(site.node),
        settings && `up to ${format.number(settings.max_partitions)}, each ${format.countOf(settings.nodes, "node")}`,
        site.time_limit !== null && format.duration(site.time_limit),
        site.problem ? h("span.problem", {}, format.line(site.problem)) : site.reserved && "only for jobs that name it",
    ];
    return { key: site.name, cells };
}

/** @param {import("./refresh.js").View} view */
export function partitionsView(view) {
    view.setTitle("Partitions");
    const element = create(h("div.stack"));
    const refresh = poll(view, 2000, async () => {
        /** @type {[{ partitions: Partition[] }, { sites: Site[] }]} */
        const [{ partitions }, { sites }] = await Promise.all([get("/v1/partitions", { ended: MAX_ROWS + 1 }), get("/v1/sites")]);
        const columns = ["name:Site", "scheduler:Scheduler", "node:Node", "most:Partitions", "limit:Time limit", "cause:Note"];
        render(element,
            h("section.card", { id: "timeline" }, timeline(partitions, chosenTimeRange())),
            h("section.card", { id: "sites" }, cardHeading("Sites"), table("sites", columns, sites.map(siteRow))));
    });
    return [h("header.title", {}, h("h1", {}, "Partitions"), timeRangeChooser(refresh.now)), element];
}
