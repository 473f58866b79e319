// Where the boxes and arrows of a graph go. The library dagre chooses the places.

/** @typedef {{ x: number, y: number }} Point */

export const WIDTH = 156;
export const HEIGHT = 46;

/**
 * Places boxes from left to right.
 * @param {number} count How many boxes there are.
 * @param {[number, number][]} arrows Each names two boxes by their positions.
 */
export function layOut(count, arrows) {
    const boxes = Array.from({ length: count });
    const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 14, edgesep: 8, ranksep: 48, marginx: 4, marginy: 4 });
    boxes.forEach((_, box) => graph.setNode(`${box}`, { width: WIDTH, height: HEIGHT }));
    for (const [from, to] of arrows) graph.setEdge(`${from}`, `${to}`, {});
    dagre.layout(graph);
    /** @type {Point[]} */
    const centres = boxes.map((_, box) => graph.node(`${box}`));
    const paths = arrows.map(([from, to]) => pathBetween(centres[from], centres[to], graph.edge(`${from}`, `${to}`).points));
    const { width, height } = /** @type {{ width: number, height: number }} */ (graph.graph());
    return { width, height, centres, paths };
}

/** An arrow from the side of one box to that of the other. It runs level past the columns between them. */
function pathBetween(/** @type {Point} */ from, /** @type {Point} */ to, /** @type {Point[]} */ bends) {
    const reach = (Math.sign(to.x - from.x) * WIDTH) / 2;
    // dagre gives a point at each end, and between them one for each gap and each column by turns.
    const columns = bends.slice(1, -1).filter((_, position) => position % 2 === 1);
    let pen = { x: from.x + reach, y: from.y };
    let path = `M${pen.x},${pen.y}`;
    for (const stop of [...columns, to]) {
        const middle = (pen.x + stop.x - reach) / 2;
        path += `C${middle},${pen.y} ${middle},${stop.y} ${stop.x - reach},${stop.y}`;
        pen = { x: stop.x + reach, y: stop.y };
        if (stop !== to) path += `H${pen.x}`;
    }
    return path;
}
