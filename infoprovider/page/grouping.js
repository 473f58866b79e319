// Makes a large workflow small enough to read, by grouping similar DAG nodes into one box.

import * as format from "./format.js";

/** @typedef {{ name: string, members: Graph["nodes"] }} Box */
/** @typedef {{ boxes: Box[], arrows: [number, number][] }} Drawing Arrows are by position among the boxes. */

/** Past these limits the layout takes long, and gives a tangle. */
const MAX_BOXES = 60;
const MAX_ARROWS = 250;

/** For each node, the length of the longest path to it. */
function depthsOf(/** @type {Graph} */ { nodes, edges }) {
    const entries = new Map(nodes.map(({ index }) => [index, { depth: 0, parents: 0, children: /** @type {number[]} */ ([]) }]));
    const entryOf = (/** @type {number} */ index) => entries.get(index) ?? { depth: 0, parents: 0, children: [] };
    for (const { parent, child } of edges) {
        entryOf(parent).children.push(child);
        entryOf(child).parents += 1;
    }
    const settled = [...entries.values()].filter(entry => entry.parents === 0);
    for (const entry of settled) {
        for (const child of entry.children.map(entryOf)) {
            child.depth = Math.max(child.depth, entry.depth + 1);
            if (--child.parents === 0) settled.push(child);
        }
    }
    return nodes.map(({ index }) => entryOf(index).depth);
}

function nameOf(/** @type {Graph["nodes"][0]} */ node) {
    return node.name === null ? `task ${node.index}` : format.line(node.name);
}

/** "align_12" and "align_7" are both "align_*". */
function stemOf(/** @type {Graph["nodes"][0]} */ node) {
    return nameOf(node).replace(/\d+/g, "*");
}

/** Names a box by its members' stem, or by their common prefix if their stems differ. */
function boxName(/** @type {Graph["nodes"]} */ members) {
    if (members.length === 1) return nameOf(members[0]);
    const stems = members.map(stemOf).sort();
    const [first, last] = [stems[0], stems[stems.length - 1]];
    if (first === last) return first;
    let length = 0;
    while (first[length] === last[length]) length += 1;
    return length > 2 ? `${first.slice(0, length)}*` : `${nameOf(members[0])}, …`;
}

/** @param {Graph} graph @param {(position: number) => string | number} keyOf @returns {Drawing} */
function groupBy({ nodes, edges }, keyOf) {
    /** @type {Map<string | number, Graph["nodes"]>} */
    const groups = new Map();
    nodes.forEach((node, position) => {
        const key = keyOf(position);
        if (!groups.get(key)?.push(node)) groups.set(key, [node]);
    });
    const boxes = [...groups.values()].map(members => ({ name: boxName(members), members }));
    const boxOf = new Map(boxes.flatMap(({ members }, box) => members.map(({ index }) => [index, box])));
    /** @type {Map<string, [number, number]>} */
    const arrows = new Map();
    for (const { parent, child } of edges) {
        const [from, to] = [boxOf.get(parent) ?? 0, boxOf.get(child) ?? 0];
        if (from !== to) arrows.set(`${from} ${to}`, [from, to]);
    }
    return { boxes, arrows: [...arrows.values()] };
}

function widestLevel(/** @type {number[]} */ depths) {
    const widths = new Array(depths.length).fill(0);
    for (const depth of depths) widths[depth] += 1;
    return Math.max(...widths);
}

/** Whether the graph could be drawn with a box for each node, if the user insists. */
export function canShowEach(/** @type {Graph} */ { nodes, edges }) {
    return nodes.length <= 3 * MAX_BOXES && edges.length <= 2 * MAX_ARROWS;
}

export function ungroupedDrawing(/** @type {Graph} */ graph) {
    return groupBy(graph, position => position);
}

/** The finest grouping that is easy to take in. */
export function groupedDrawing(/** @type {Graph} */ graph) {
    const depths = depthsOf(graph);
    const stems = graph.nodes.map(stemOf);
    const band = Math.ceil((Math.max(...depths) + 1) / 8);
    /** @type {((position: number) => string | number)[]} */
    const keys = [position => position, position => `${depths[position]} ${stems[position]}`, position => stems[position]];
    for (const keyOf of keys) {
        const drawing = groupBy(graph, keyOf);
        const levels = drawing.boxes.length > MAX_BOXES ? null : depthsOf({
            ...graph,
            nodes: drawing.boxes.map(({ members }, index) => ({ ...members[0], index })),
            edges: drawing.arrows.map(([parent, child]) => ({ parent, child })),
        });
        if (levels && drawing.arrows.length <= MAX_ARROWS && widestLevel(levels) <= 10) return drawing;
    }
    return groupBy(graph, position => Math.floor(depths[position] / band));
}
