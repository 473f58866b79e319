// Slots and throughput over time.

import { get } from "./api.js";
import { colour, makeChart } from "./charts.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { poll } from "./refresh.js";
import { clockTicks } from "./scales.js";
import { chosenTimeRange } from "./time_range.js";
import { cardHeading, remark } from "./widgets.js";

/** @typedef {import("./refresh.js").View} View */

function area(/** @type {string} */ label, /** @type {string} */ hue, opacity = "38") {
    return { label, fill: true, borderWidth: 1.5, borderColor: colour(hue), backgroundColor: colour(hue, opacity) };
}

/** @param {View} view @param {object[]} datasets @param {(point: any) => string} tipLine */
function timeChart(view, datasets, tipLine) {
    const afterBuildTicks = (/** @type {any} */ axis) => {
        axis.ticks = clockTicks(axis.min, axis.max, Math.max(axis.chart.width / 80, 3)).map(value => ({ value }));
    };
    const tipTitle = (/** @type {any} */ point) => format.dateAndTime(point.parsed.x, true);
    return makeChart(view, { type: "line", datasets, x: { afterBuildTicks }, xTick: time => format.timeOfDay(time), tipTitle, tipLine });
}

function mean(/** @type {number[]} */ values) {
    return values.reduce((sum, value) => sum + value, 0) / Math.max(values.length, 1);
}

/** @param {View} view */
export function loadCharts(view) {
    let unit = format.rateUnit(0);
    const slots = timeChart(view, [area("busy", "running"), area("idle", "ready", "30")], ({ raw, dataset }) =>
        `${format.roughly(raw.idle ?? raw.y)} ${dataset.label}`);
    const throughput = timeChart(view, [area("tasks", "done")], ({ raw }) => `${format.roughly(raw.y)} tasks/${unit.name}`);
    const unitName = create(remark());
    const legend = h("span.legend", {}, h("span.running", {}, "busy"), h("span.ready", {}, "idle"));
    const element = create(h("div.pair", {},
        h("section.card", { id: "slots" }, cardHeading("Slots", legend), slots.element),
        h("section.card", { id: "throughput" }, cardHeading("Throughput", unitName), throughput.element)));

    const refresh = poll(view, 3000, async () => {
        const range = chosenTimeRange();
        const { points } = /** @type {LoadHistory} */ (await get("/v1/history", { within: range }));
        const end = points[points.length - 1].at;
        const [busy, total] = [mean(points.map(point => point.busy)), mean(points.map(point => point.slots))];
        slots.draw(
            [points.map(point => ({ x: point.at, y: point.busy })),
             points.map(point => ({ x: point.at, y: point.slots, idle: point.slots - point.busy }))],
            [end - range, end],
            `In the last ${format.duration(range)}, ${format.roughly(busy)} of ${format.roughly(total)} slots were busy on average`);
        const peak = Math.max(...points.map(point => point.throughput));
        unit = format.rateUnit(peak);
        render(unitName, `tasks/${unit.name}`);
        throughput.draw(
            [points.map(point => ({ x: point.at, y: point.throughput * unit.seconds }))],
            [end - range, end],
            `In the last ${format.duration(range)}, tasks ended at up to ${format.rate(peak)}`);
    });
    return { element, refresh };
}
