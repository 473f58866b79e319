// A job's tasks, a page at a time.

import { get, now } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { lastLine, readOutput } from "./output.js";
import { totalOf } from "./progress.js";
import { refresher } from "./refresh.js";
import { badge, cardHeading, chooser, linkTo, pageButton, table } from "./widgets.js";

const PAGE_SIZE = 15;
const HIGHEST_INDEX = 2 ** 31 - 1;

/** @type {Map<number, { state: State | null, starts: number[] }>} For each job, where its list was left. */
const places = new Map();

export function timeOf(/** @type {Attempt | undefined} */ attempt) {
    if (!attempt || attempt.started === null) return "";
    return attempt.ended === null ? format.coarseDuration(now() - attempt.started) : format.duration(attempt.ended - attempt.started);
}

/** Reads the last thing that each task has printed. That of an ended attempt is read only once. */
function lastLineReader(/** @type {number} */ job) {
    /** @type {Map<string, string>} */
    let known = new Map();
    const keyOf = (/** @type {Task} */ task) => `${task.index} ${task.attempts} ${task.state}`;
    async function read(/** @type {Task} */ task) {
        const earlier = task.state === "running" ? undefined : known.get(keyOf(task));
        if (task.attempts === 0 || earlier !== undefined) return earlier ?? "";
        const [output] = await readOutput(job, task.index, task.index);
        const [out, err] = output ? [lastLine(output.stdout), lastLine(output.stderr)] : ["", ""];
        return task.state === "failed" ? err || out : out || err;
    }
    return async (/** @type {Task[]} */ tasks) => {
        const lines = await Promise.all(tasks.map(read));
        known = new Map(tasks.map((task, position) => [keyOf(task), lines[position]]));
        return lines;
    };
}

/** @param {number} job @param {Task} task @param {string} output */
function row(job, task, output) {
    const last = task.history.at(-1);
    const tries = task.attempts > 1 && `${task.attempts} attempts`;
    const cells = [
        h("a.row", { href: linkTo(job, task.index) },
            h("span.id", {}, `${job}.${task.index}`), task.line !== null && h("bdi", {}, format.line(task.line).slice(0, 200))),
        badge(task.state),
        [task.reason !== "cancelled" && format.cause(task), tries].filter(Boolean).join(", "),
        timeOf(last),
        last?.peak_memory ? format.size(last.peak_memory) : "",
        format.line(last?.host ?? ""),
        output && h("samp", {}, output),
    ];
    return { key: task.index, cells };
}

/**
 * @param {import("./refresh.js").View} view
 * @param {number} id
 * @param {() => Job} currentJob
 */
export function taskList(view, id, currentJob) {
    const element = create(h("section.card", { id: "tasks" }));
    const lastLinesOf = lastLineReader(id);
    const place = () => places.get(id) ?? { state: null, starts: [0] };
    function goToPage(/** @type {number[]} */ starts, state = place().state) {
        places.set(id, { state, starts });
        refresh.now();
    }
    const index = /** @type {HTMLInputElement} */ (
        create(h("input", { type: "number", min: 0, max: HIGHEST_INDEX, required: true, id: "from-index" })));
    function jump(/** @type {Event} */ event) {
        event.preventDefault();
        goToPage([...place().starts, index.valueAsNumber]);
    }

    const refresh = refresher(view, 2000, async () => {
        const { state, starts } = place();
        /** @type {{ tasks: Task[], next: number | null }} */
        const { tasks, next } = await get(`/v1/jobs/${id}/tasks`, { from: starts.at(-1) ?? 0, limit: PAGE_SIZE, state });
        const lines = await lastLinesOf(tasks);
        const { counts, workflow } = currentJob();
        const states = format.STATES.filter(other => counts[other] > 0 || other === state);
        /** @type {[State | null, string][]} */
        const choices = [[null, "All"], ...states.map(one => /** @type {[State, string]} */ ([one, format.capital(one)]))];
        const columns = [`name:${workflow ? "Node" : "Task"}`, "state:State", "cause:Outcome", "figure:Time", "figure memory:Memory", "host:Host", "words:Last output"];
        render(element,
            cardHeading(workflow ? "Nodes" : "Tasks",
                (states.length > 1 || state) && chooser("Tasks shown", choices, state, chosen => goToPage([0], chosen))),
            tasks.length > 0
                ? table("tasks", columns, tasks.map((task, position) => row(id, task, lines[position])))
                : h("p.empty", {}, `No ${state ?? ""} tasks${starts.length > 1 ? " from there on" : ""}.`),
            totalOf(counts) > PAGE_SIZE && h("footer", {},
                h("form", { onsubmit: jump }, h("label", { for: "from-index" }, "From index"), index),
                pageButton("Previous", starts.length > 1 && (() => goToPage(starts.slice(0, -1)))),
                pageButton("Next", next !== null && (() => goToPage([...starts, next])))));
    });
    return { element, refresh };
}
