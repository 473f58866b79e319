// A workflow as boxes and arrows, laid out by dagre and coloured by state.

import { get } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { HEIGHT, WIDTH, layOut } from "./graph_layout.js";
import { canShowEach, groupedDrawing, ungroupedDrawing } from "./grouping.js";
import { refresher } from "./refresh.js";
import { cardHeading, chooser, linkTo, remark } from "./widgets.js";

/** @typedef {import("./grouping.js").Box} Box */
/** @typedef {import("./graph_layout.js").Point} Point */

const MAX_NODES = 5000;
const LONGEST_NAME = 18;

/** @type {State[]} A box has the colour of the first of these that any of its nodes is in. */
const STATE_PRECEDENCE = ["failed", "running", "ready", "held", "waiting", "cancelled", "done"];

/** Draws a box, which links to the DAG node that most needs attention. */
function boxAt(/** @type {Point} */ { x, y }, /** @type {Box} */ { name, members }, /** @type {number} */ job) {
    /** @type {Partial<Counts>} */
    const counts = {};
    for (const { state } of members) counts[state] = (counts[state] ?? 0) + 1;
    const state = STATE_PRECEDENCE.find(other => counts[other]) ?? "done";
    const isGroup = members.length > 1;
    const countPrefix = counts[state] === members.length ? "" : `${format.number(counts[state] ?? 0)} of `;
    const label = `${name}: ${isGroup ? format.counts(counts) : state}`;
    const href = linkTo(job, members.find(member => member.state === state)?.index);
    return h("a.box", { href, "class": state, "aria-label": label, "transform": `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})` },
        h("title", {}, label),
        isGroup && h("rect", { key: "behind", x: 3, y: 3, width: WIDTH, height: HEIGHT, rx: 7 }),
        h("rect", { width: WIDTH, height: HEIGHT, rx: 7 }),
        h("text", { x: 11, y: 19 }, name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name),
        h("text.state", { x: 11, y: 35 }, isGroup ? `${countPrefix}${format.number(members.length)} ${state}` : state));
}

/** @param {import("./refresh.js").View} view @param {number} job */
export function workflowGraph(view, job) {
    const element = create(h("section.card", { id: "graph" }));
    let showsEach = false;
    let isKnownEmpty = false;
    /** @type {{ shape: string, places: ReturnType<typeof layOut> } | null} It is reused as states change. */
    let layout = null;

    function draw(/** @type {Graph} */ graph) {
        const grouped = groupedDrawing(graph);
        const drawing = showsEach ? ungroupedDrawing(graph) : grouped;
        const shape = JSON.stringify([drawing.boxes.length, drawing.arrows]);
        if (layout?.shape !== shape) layout = { shape, places: layOut(drawing.boxes.length, drawing.arrows) };
        const { width, height, centres, paths } = layout.places;
        const isGrouped = grouped.boxes.length < graph.nodes.length;
        const choose = (/** @type {boolean} */ each) => {
            showsEach = each;
            draw(graph);
        };
        const aside = canShowEach(graph)
            ? chooser("Detail", [[false, "Grouped"], [true, "Each node"]], showsEach, choose)
            : remark(graph.whole ? "like nodes are grouped" : `only a part: ${format.countOf(graph.nodes.length, "node")}, from its start and its end`);
        const arrowhead = h("marker", { id: "arrowhead", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
            h("path", { d: "M0,0 6,3 0,6z" }));
        render(element,
            cardHeading("Graph", isGrouped && aside),
            h("div.graph", {},
                // It may shrink a little to fit, and past that it scrolls.
                h("svg", { viewBox: `0 0 ${width} ${height}`, style: { maxWidth: `${width}px`, minWidth: `${0.8 * width}px` } },
                    arrowhead,
                    paths.map(d => h("path.arrow", { d, "marker-end": "url(#arrowhead)" })),
                    drawing.boxes.map((box, position) => boxAt(centres[position], box, job)))));
    }

    const refresh = refresher(view, 2000, async () => {
        if (isKnownEmpty) return;
        const graph = /** @type {Graph} */ (await get(`/v1/jobs/${job}/graph`, { limit: MAX_NODES }));
        isKnownEmpty = graph.nodes.length === 0;
        if (!isKnownEmpty) draw(graph);
    });
    return { element, refresh };
}
