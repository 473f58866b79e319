// A workflow as boxes and arrows, laid out by dagre and coloured by state.

import { get } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { HEIGHT, WIDTH, layOut } from "./graph_layout.js";
import { totalOf } from "./progress.js";
import { refresher } from "./refresh.js";
import { cardHeading, chooser, linkTo, remark } from "./widgets.js";

/** @typedef {import("./graph_layout.js").Point} Point */

/** Past these limits a box for each node takes long to lay out, and gives a tangle. */
const MAX_NODES = 180;
const MAX_EDGES = 500;
const LONGEST_NAME = 18;

/**
 * Returns the graph with a group for each node, or null if it is too large for that.
 * @returns {Promise<GroupedGraph | null>}
 */
async function readEachNode(/** @type {number} */ job) {
    /** @type {Graph} */
    const { nodes, edges, whole } = await get(`/v1/jobs/${job}/graph`, { limit: MAX_NODES });
    if (!whole || edges.length > MAX_EDGES) return null;
    const positionOf = (/** @type {number} */ index) => nodes.findIndex(node => node.index === index);
    return {
        groups: nodes.map(({ index, name, state }) => ({ name: name ?? `task ${index}`, counts: { ...format.NO_COUNTS, [state]: 1 }, state, example: index })),
        edges: edges.map(({ parent, child }) => ({ parent: positionOf(parent), child: positionOf(child) })),
    };
}

/** Draws a box, which links to the node that most needs attention. */
function boxAt(/** @type {Point} */ { x, y }, /** @type {GraphGroup} */ group, /** @type {number} */ job) {
    const { counts, state } = group;
    const [name, size] = [format.line(group.name), totalOf(counts)];
    const isGroup = size > 1;
    const countPrefix = counts[state] === size ? "" : `${format.number(counts[state])} of `;
    const label = `${name}: ${isGroup ? format.counts(counts) : state}`;
    const href = linkTo(job, group.example);
    return h("a.box", { href, "class": state, "aria-label": label, "transform": `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})` },
        h("title", {}, label),
        isGroup && h("rect", { key: "behind", x: 3, y: 3, width: WIDTH, height: HEIGHT, rx: 7 }),
        h("rect", { width: WIDTH, height: HEIGHT, rx: 7 }),
        h("text", { x: 11, y: 19 }, name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name),
        h("text.state", { x: 11, y: 35 }, isGroup ? `${countPrefix}${format.number(size)} ${state}` : state));
}

/** Scrolls the graph, and not the page, so that the box is in the middle. */
function bringIntoView(/** @type {Element} */ frame, /** @type {Element} */ box) {
    const [outer, inner] = [frame.getBoundingClientRect(), box.getBoundingClientRect()];
    frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
}

/** @param {import("./refresh.js").View} view @param {number} job */
export function workflowGraph(view, job) {
    const element = create(h("section.card", { id: "graph" }));
    const frame = create(h("div.graph"));
    let showsEach = false;
    let hasShownFailure = false;
    /** @type {{ shape: string, places: ReturnType<typeof layOut> } | null} It is reused as states change. */
    let layout = null;

    function drawPicture(/** @type {GroupedGraph} */ { groups, edges }) {
        const shape = JSON.stringify([groups.length, edges]);
        if (layout?.shape !== shape) {
            layout = { shape, places: layOut(groups.length, edges.map(({ parent, child }) => [parent, child])) };
            hasShownFailure = false;
        }
        const { width, height, centres, paths } = layout.places;
        const arrowhead = h("marker", { id: "arrowhead", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" },
            h("path", { d: "M0,0 6,3 0,6z" }));
        // It may shrink a little to fit, and past that it scrolls.
        render(frame, h("svg", { viewBox: `0 0 ${width} ${height}`, style: { maxWidth: `${width}px`, minWidth: `${0.8 * width}px` } },
            arrowhead,
            paths.map(d => h("path.arrow", { d, "marker-end": "url(#arrowhead)" })),
            groups.map((group, position) => boxAt(centres[position], group, job))));
        const failed = frame.querySelector(".box.failed");
        if (failed && !hasShownFailure) bringIntoView(frame, failed);
        hasShownFailure = failed !== null;
    }

    function choose(/** @type {boolean} */ each) {
        showsEach = each;
        refresh.now();
    }

    const refresh = refresher(view, 2000, async () => {
        /** @type {GroupedGraph} */
        const grouped = await get(`/v1/jobs/${job}/grouped-graph`);
        if (grouped.groups.length === 0) return;
        const nodes = grouped.groups.reduce((sum, group) => sum + totalOf(group.counts), 0);
        const isGrouped = grouped.groups.length < nodes;
        const eachNode = isGrouped && nodes <= MAX_NODES ? await readEachNode(job) : null;
        const aside = eachNode ? chooser("Detail", [[false, "Grouped"], [true, "Each step"]], showsEach, choose) : remark("similar steps are grouped");
        render(element, cardHeading("Graph", isGrouped && aside), frame);
        drawPicture(showsEach && eachNode ? eachNode : grouped);
    });
    return { element, refresh };
}
