// A campaign: its progress against the clock, and which component has run where on how many processors.

import { ApiError, get, now } from "./api.js";
import { colour, makeChart } from "./charts.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { refresher } from "./refresh.js";
import { clockTicks } from "./scales.js";
import { badge, cardHeading, linkTo, remark, table } from "./widgets.js";

const MAX_ROWS = 20;
const DAY = 86_400;

/** @typedef {[from: number, to: number]} Period */
/** @type {Record<Leg["state"], State>} */
const COLOURS = { starting: "running", running: "running", saved: "done", failed: "failed" };

export function isCampaign(/** @type {Job} */ job) {
    return job.workflow && job.key.startsWith("director-");
}

/** @param {number} time @param {Period} period */
function tickLabel(time, [from, to]) {
    return to - from > DAY ? format.dateAndTime(time) : format.timeOfDay(time);
}

/** The curve rises during each leg that was saved. */
function progressCurve(/** @type {Campaign} */ { legs, progress }, /** @type {number} */ end) {
    const points = legs.flatMap(({ state, started, ended, from, reached }) =>
        state === "saved" ? [{ x: started, y: from }, { x: ended ?? started, y: reached ?? from }] : []);
    return [{ x: legs[0].started, y: legs[0].from }, ...points, { x: end, y: progress }];
}

/** @param {Campaign} campaign @param {Period} period */
function timeline({ legs }, period) {
    const [from, to] = period;
    const percent = (/** @type {number} */ time) => (100 * (time - from)) / (to - from);
    const placements = legs.flatMap(leg => leg.places.map(place => ({ ...place, leg, row: `${place.component} ${place.site}` })));
    const bar = (/** @type {(typeof placements)[0]} */ { leg, component, site, processes }) => {
        const words = `Leg ${leg.number}, ${leg.state}: ${component} at ${site} on ${format.countOf(processes, "processor")}`;
        const style = { left: `${percent(leg.started)}%`, width: `${percent(leg.ended ?? to) - percent(leg.started)}%` };
        return h("i", { "key": leg.number, "class": COLOURS[leg.state], "role": "img", "aria-label": words, "title": words, style },
            h("span", {}, `${processes}`));
    };
    const row = (/** @type {string} */ key) => {
        const inRow = placements.filter(placement => placement.row === key);
        return h("li", { key },
            h("div.name", {}, h("span", {}, inRow[0].component, " ", remark(`at ${inRow[0].site}`))),
            h("div.time", {}, h("div.track", {}, inRow.map(bar))));
    };
    const margin = 0.08 * (to - from);
    const ticks = clockTicks(from + margin, to - margin, 3).map(at => h("span", { style: { left: `${percent(at)}%` } }, tickLabel(at, period)));
    return [
        cardHeading("Processors", h("span.legend", {}, h("span.done", {}, "saved"), h("span.running", {}, "running"), h("span.failed", {}, "failed"))),
        h("ul.timeline.stays", {},
            h("li.axis", { "aria-hidden": "true" }, h("div.time", {}, ticks)),
            [...new Set(placements.map(placement => placement.row))].sort().map(row)),
    ];
}

/** @param {Campaign} campaign @param {number} end */
function legTable({ legs, unit }, end) {
    const rows = legs.slice(-MAX_ROWS).reverse().map(leg => ({
        key: leg.number,
        cells: [
            `Leg ${leg.number}`,
            badge(COLOURS[leg.state], leg.state),
            format.duration((leg.ended ?? end) - leg.started),
            leg.state === "saved" && `${unit} ${leg.reached}`,
            [leg.places.map((place, at) => [at > 0 && ", ", `${place.component} ${place.processes} at `, h("a", { href: linkTo(place.job) }, place.site)]),
             leg.note && h("div", {}, remark(format.sentence(format.line(leg.note))))],
        ],
    }));
    return [
        cardHeading("Legs"),
        table("legs", ["number:Leg", "state:State", "figure:Took", "reached:Reached", "cause:Layout"], rows),
        legs.length > MAX_ROWS && h("footer", {}, remark("There are more: see ", h("code", {}, "htcgrid campaign FILE --status"))),
    ];
}

/** @param {import("./refresh.js").View} view @param {() => Job} job */
export function campaignCards(view, job) {
    /** @type {Period} */
    let period = [0, 1];
    let unit = "";
    /** @type {ReturnType<typeof makeChart> | null} */
    let chart = null;
    const element = create(h("div.stack"));
    const heading = create(remark());
    const [places, legs] = ["places", "legs"].map(id => create(h("section.card", { id })));

    function makeCards() {
        const afterBuildTicks = (/** @type {any} */ axis) => {
            axis.ticks = clockTicks(axis.min, axis.max, Math.max(axis.chart.width / 130, 2)).map(value => ({ value }));
        };
        const made = makeChart(view, {
            type: "line",
            datasets: [{ fill: true, borderWidth: 1.5, borderColor: colour("done"), backgroundColor: colour("done", "38") }],
            x: { afterBuildTicks },
            xTick: time => tickLabel(time, period),
            tipTitle: point => format.dateAndTime(point.parsed.x, true),
            tipLine: ({ raw }) => `${unit} ${raw.y}`,
        });
        element.append(create(h("section.card", { id: "progress" }, cardHeading("Progress", heading), made.element)), places, legs);
        return made;
    }

    const refresh = refresher(view, 2000, async () => {
        /** @type {Campaign | null} */
        const campaign = await get(`/v1/jobs/${job().id}/campaign`).catch(error => {
            if (error instanceof ApiError && error.kind === "not_found") return null;
            throw error;
        });
        if (!campaign || campaign.legs.length === 0) return;
        const start = campaign.legs[0].started;
        period = [start, Math.max(job().ended ?? now(), start + 1)];
        unit = campaign.unit;
        const words = `${unit} ${campaign.progress} of ${campaign.goal}, in ${format.duration(period[1] - start)}`;
        render(heading, words);
        (chart ??= makeCards()).draw([progressCurve(campaign, period[1])], period, format.capital(words));
        render(places, timeline(campaign, period));
        render(legs, legTable(campaign, period[1]));
    });
    return { element, refresh };
}
