// The workflow as boxes and arrows. dagre places the boxes until the user moves one, and d3-drag follows the
// mouse or a finger. The boxes are buttons above a drawing of the arrows, so the keyboard reaches them too.

import { create, h, render } from "./dom.js";
import { connect, fieldId, focusOn, select, startConnecting, stopConnecting } from "./editor_actions.js";
import { cycleProblem, labelOf, sitesOf, stepById, waysTo } from "./editor_model.js";
import * as format from "./format.js";
import { HEIGHT, WIDTH, layOut } from "./graph_layout.js";

/** @typedef {import("./graph_layout.js").Point} Point */

const MARGIN = 20;
/** A press that moves by fewer pixels than this is a click. */
const CLICK_DISTANCE = 4;
const KEY_MOVE_DISTANCE = 16;

/** @type {Record<string, Point>} */
const DIRECTIONS = { ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 } };

/** @type {{ shape: string, places: ReturnType<typeof layOut> } | null} It is reused until the arrows change. */
let lastLayout = null;

function arrowsOf(/** @type {Workflow} */ workflow) {
    return workflow.steps.flatMap(step => step.after.map(parent => ({ parent, step: step.id })));
}

function rightSide(/** @type {Point} */ { x, y }) {
    return { x: x + WIDTH / 2, y };
}

function leftSide(/** @type {Point} */ { x, y }) {
    return { x: x - WIDTH / 2, y };
}

/** The curve leaves and arrives heading right, even if it has to turn back between its ends. */
function curve(/** @type {Point} */ from, /** @type {Point} */ to) {
    const reach = Math.max(Math.abs(to.x - from.x) / 2, 24);
    return `M${from.x},${from.y}C${from.x + reach},${from.y} ${to.x - reach},${to.y} ${to.x},${to.y}`;
}

/** @returns {{ centres: Record<number, Point>, paths: string[] }} The paths are in the order of `arrowsOf`. */
function placesOf(/** @type {Workflow} */ workflow) {
    const { steps, positions } = workflow;
    const ids = steps.map(step => step.id);
    if (positions) {
        // A step that was added after the boxes were moved goes below them.
        let lowest = Math.max(-HEIGHT, ...ids.map(id => positions[id]?.y ?? -HEIGHT));
        const centres = Object.fromEntries(ids.map(id => [id, positions[id] ?? { x: WIDTH / 2, y: (lowest += 1.5 * HEIGHT) }]));
        return { centres, paths: arrowsOf(workflow).map(({ parent, step }) => curve(rightSide(centres[parent]), leftSide(centres[step]))) };
    }
    /** @type {[number, number][]} */
    const arrows = arrowsOf(workflow).map(({ parent, step }) => [ids.indexOf(parent), ids.indexOf(step)]);
    const shape = JSON.stringify([ids.length, arrows]);
    if (lastLayout?.shape !== shape) lastLayout = { shape, places: layOut(ids.length, arrows) };
    const { centres, paths } = lastLayout.places;
    return { centres: Object.fromEntries(centres.map(({ x, y }, at) => [ids[at], { x, y }])), paths };
}

/** @returns {Workflow} */
function withBoxMoved(/** @type {Workflow} */ workflow, /** @type {number} */ id, /** @type {Point} */ distance) {
    const { centres } = placesOf(workflow);
    const x = Math.max(centres[id].x + distance.x, WIDTH / 2);
    const y = Math.max(centres[id].y + distance.y, HEIGHT / 2);
    return { ...workflow, positions: { ...centres, [id]: { x, y } } };
}

/** Returns the id of the nearest box in that direction. A box that is off to the side counts as further away. */
function neighbourOf(/** @type {Workflow} */ workflow, /** @type {number} */ id, /** @type {Point} */ direction) {
    const { centres } = placesOf(workflow);
    const candidates = workflow.steps.map(step => {
        const x = centres[step.id].x - centres[id].x;
        const y = centres[step.id].y - centres[id].y;
        return { id: step.id, ahead: x * direction.x + y * direction.y, aside: Math.abs(x * direction.y + y * direction.x) };
    });
    const distance = (/** @type {typeof candidates[0]} */ { ahead, aside }) => ahead + 2 * aside;
    return candidates.filter(({ ahead }) => ahead > 0).sort((one, other) => distance(one) - distance(other))[0]?.id;
}

export function workflowPicture(/** @type {Editor} */ editor) {
    const sheet = create(h("div.editor-sheet"));
    const element = create(h("div.editor-picture", { "role": "group", "aria-label": "Steps and arrows" }, sheet));
    /** @type {{ step: number, drawsArrow: boolean, start: Point, pointer: Point } | null} The drag in progress. */
    let drag = null;

    /** While a box is dragged, the draft stays as it was, so that the whole move is one edit. */
    function shownWorkflow() {
        const { workflow } = editor.draft;
        if (!drag || drag.drawsArrow) return workflow;
        return withBoxMoved(workflow, drag.step, { x: drag.pointer.x - drag.start.x, y: drag.pointer.y - drag.start.y });
    }

    /** Returns the step whose box is under the pointer, unless the arrow begins there. */
    function dropTarget() {
        if (!drag?.drawsArrow) return undefined;
        const { step: source, pointer } = drag;
        const { centres } = placesOf(editor.draft.workflow);
        const isUnder = (/** @type {Point} */ { x, y }) => Math.abs(pointer.x - x) <= WIDTH / 2 + 8 && Math.abs(pointer.y - y) <= HEIGHT / 2;
        return editor.draft.workflow.steps.find(({ id }) => id !== source && isUnder(centres[id]))?.id;
    }

    function dragSubject() {
        const { x, y, sourceEvent } = d3.event;
        const handle = sourceEvent.target.closest("[data-step]");
        return handle && { x, y, step: Number(handle.dataset.step), drawsArrow: handle.matches(".editor-port") };
    }

    function onDrag() {
        const { x, y, subject } = d3.event;
        if (!drag && Math.hypot(x - subject.x, y - subject.y) <= CLICK_DISTANCE) return;
        if (!stepById(editor.draft.workflow, subject.step)) return;
        const before = drag ? dropTarget() : null;
        drag = { step: subject.step, drawsArrow: subject.drawsArrow, start: subject, pointer: { x, y } };
        const target = dropTarget();
        if (!drag.drawsArrow || target === before) return draw();
        const problem = target !== undefined && cycleProblem(editor.draft.workflow, drag.step, target);
        startConnecting(editor, drag.step);
        if (problem) editor.say(problem, true);
    }

    function onDragEnd() {
        if (!drag) return;
        const { step, drawsArrow } = drag;
        const target = dropTarget();
        const moved = shownWorkflow();
        drag = null;
        if (!drawsArrow) editor.change(moved);
        else if (target === undefined) stopConnecting(editor);
        else connect(editor, step, target);
    }

    function onBoxClick(/** @type {MouseEvent} */ event, /** @type {number} */ id) {
        if (editor.connectingFrom !== null) return connect(editor, editor.connectingFrom, id);
        select(editor, { step: id });
        // Enter and a double click go on to the form. After a single click, keys such as Delete apply to the box.
        focusOn(event.detail === 1 ? `box-${id}` : fieldId(id, "name"));
    }

    function onBoxKey(/** @type {KeyboardEvent} */ event, /** @type {number} */ id) {
        const direction = DIRECTIONS[event.key];
        if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        const { workflow } = editor.draft;
        if (!event.shiftKey) return focusOn(`box-${neighbourOf(workflow, id, direction) ?? id}`);
        const distance = { x: direction.x * KEY_MOVE_DISTANCE, y: direction.y * KEY_MOVE_DISTANCE };
        editor.change(withBoxMoved(workflow, id, distance), `move ${id}`);
    }

    /** @param {Step} step @param {Point} centre @param {State | undefined} state @param {boolean} closesCycle */
    function box(step, centre, state, closesCycle) {
        const { id } = step;
        const name = format.line(labelOf(step));
        const hasProblem = editor.problems.some(problem => problem.step === id);
        const isSelected = editor.selection?.step === id && editor.selection.parent === undefined;
        const sites = sitesOf(step);
        const status = hasProblem ? "needs attention" : state;
        const detail = status ?? (format.line(step.fields.command.trim().split("\n")[0]) || "no command yet");
        const classes = [hasProblem ? "invalid" : state, isSelected && "selected", closesCycle && "refused", id === dropTarget() && "target"];
        const style = { left: `${centre.x - WIDTH / 2}px`, top: `${centre.y - HEIGHT / 2}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
        const button = {
            "id": `box-${id}`,
            "data-step": id,
            "title": sites.length > 0 ? `${name}, at ${sites.join(" or ")}` : name,
            "aria-label": status ? `${name}: ${status}` : name,
            "aria-current": isSelected && "true",
            "onfocus": () => select(editor, { step: id }),
            "onclick": (/** @type {MouseEvent} */ event) => onBoxClick(event, id),
            "onkeydown": (/** @type {KeyboardEvent} */ event) => onBoxKey(event, id),
        };
        const port = {
            "data-step": id,
            "tabindex": -1,
            "title": "Drag from here to the step that starts after this one",
            "aria-label": `Draw an arrow from ${name}`,
            "onclick": () => startConnecting(editor, id),
        };
        return h("div.editor-step", { key: id, class: classes.filter(Boolean).join(" "), style },
            h("button.editor-box", button,
                h("b", {}, name),
                h("i", {}, sites.length > 1 ? `${sites.length} sites` : sites[0]),
                h("span", {}, detail)),
            h("button.editor-port", port));
    }

    function arrow(/** @type {Required<EditorSelection>} */ ends, /** @type {string} */ d) {
        const [from, to] = [ends.parent, ends.step].map(id => labelOf(stepById(editor.draft.workflow, id)));
        const isSelected = editor.selection?.step === ends.step && editor.selection.parent === ends.parent;
        const attributes = {
            "key": `${ends.parent} ${ends.step}`,
            "class": isSelected && "selected",
            "tabindex": 0,
            "role": "button",
            "aria-label": `Arrow from ${from} to ${to}`,
            "onfocus": () => select(editor, ends),
            "onclick": () => select(editor, ends),
        };
        // The first path is wide and invisible, so that the arrow is easy to hit.
        return h("g.editor-arrow", attributes, h("path.editor-hit", { d }), h("path", { d, "marker-end": "url(#editor-arrowhead)" }));
    }

    function draw() {
        // A key or another tab can delete a step while it is being dragged.
        if (drag && !stepById(editor.draft.workflow, drag.step)) drag = null;
        const workflow = shownWorkflow();
        const { centres, paths } = placesOf(workflow);
        const source = editor.connectingFrom;
        const ancestors = source === null ? new Map() : waysTo(workflow, source);
        const closesCycle = (/** @type {number | undefined} */ id) => id !== source && ancestors.has(id);
        const points = Object.values(centres);
        sheet.style.width = `${Math.max(0, ...points.map(({ x }) => x + WIDTH / 2 + MARGIN))}px`;
        sheet.style.height = `${Math.max(0, ...points.map(({ y }) => y + HEIGHT / 2 + MARGIN))}px`;
        const arrowhead = { id: "editor-arrowhead", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" };
        render(sheet,
            workflow.steps.map((step, at) => box(step, centres[step.id], editor.progress?.states[at], closesCycle(step.id))),
            h("svg", {},
                h("marker", arrowhead, h("path", { d: "M0,0 8,4 0,8z" })),
                arrowsOf(workflow).map((ends, at) => arrow(ends, paths[at])),
                drag?.drawsArrow && h("path.editor-new-arrow", {
                    class: closesCycle(dropTarget()) && "refused",
                    d: curve(rightSide(centres[drag.step]), drag.pointer),
                })));
        render(element, workflow.steps.length > 0 ? sheet : h("p.empty", {}, "Add a step, or open a file of tasks."));
    }

    const dragging = d3.drag().container(sheet).subject(dragSubject).clickDistance(CLICK_DISTANCE).touchable(true);
    // d3-drag turns scrolling by touch off for the whole sheet. The style sheet does so only for the boxes.
    d3.select(sheet).call(dragging.on("drag", onDrag).on("end", onDragEnd)).style("touch-action", null);
    return { element, draw };
}
