// How long a job's tasks have taken.

import { colour, makeChart } from "./charts.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { histogram, quantile } from "./scales.js";
import { cardHeading, factList, remark } from "./widgets.js";

/** A label has two digits, so that of 1.05 s would read as 1.1 s. */
function hasExactLabel(/** @type {number} */ seconds) {
    return seconds >= 10 ? Number.isInteger(seconds) : Math.abs(seconds - Number(seconds.toPrecision(2))) < 1e-9;
}

/** @param {import("./refresh.js").View} view */
export function runTimes(view) {
    const element = create(h("section.card", { id: "run-times" }));
    /** @type {number[]} Along the axis, each bin is one wide. */
    let edges = [];
    const chart = makeChart(view, {
        type: "bar",
        datasets: [{ backgroundColor: colour("done", "c0"), borderRadius: 2, categoryPercentage: 1, barPercentage: 0.9 }],
        x: { offset: false, afterBuildTicks: (/** @type {any} */ axis) => (axis.ticks = edges.flatMap((edge, value) => (hasExactLabel(edge) ? [{ value }] : []))) },
        xTick: position => format.duration(edges[position]),
        tipTitle: ({ dataIndex }) => `${format.duration(edges[dataIndex])} to ${format.duration(edges[dataIndex + 1])}`,
        tipLine: ({ raw }) => format.countOf(raw.y, "task"),
    });

    /** @param {Summary} summary @param {number} done The job's total of done tasks. */
    function draw({ run_times: times, peak_memory: memory, longest }, done) {
        if (times.length < 2) return render(element);
        const at = (/** @type {number} */ fraction) => format.duration(quantile(times, fraction));
        render(element,
            cardHeading("Run time", remark(times.length < done
                ? `the chart has a sample of ${format.number(times.length)} of the ${format.number(done)} done`
                : `${format.countOf(times.length, "task")} done`)),
            chart.element,
            factList([["Median", at(0.5)], ["95% within", at(0.95)], ["Longest", longest !== null && format.duration(longest)], ["Peak memory", memory !== null && format.size(memory)]]));
        const bins = histogram(times);
        edges = bins.edges;
        chart.draw([bins.counts.map((y, bin) => ({ x: bin + 0.5, y }))], [0, bins.counts.length],
            `A histogram of run times from ${at(0)} to ${at(1)}`);
    }
    return { element, draw };
}
