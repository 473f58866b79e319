// A job's tasks, a page at a time.

import { setParameters } from "./address.js";
import { get, now } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { lastLine, outputOfTask } from "./output.js";
import { chosenState, goToPage, pageButtons, pageStart } from "./paging.js";
import { totalOf } from "./progress.js";
import { refresher } from "./refresh.js";
import { badge, cardHeading, chooser, linkTo, table } from "./widgets.js";

const PAGE_SIZE = 15;
export const HIGHEST_INDEX = 2 ** 31 - 1;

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
        const output = await outputOfTask(job, task.index, "end");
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
    const tries = task.history.length > 1 && `${task.history.length} attempts`;
    const cells = [
        h("a.row", { href: linkTo(job, task.index) },
            h("span.id", {}, `${job}.${task.index}`), task.line !== null && h("bdi", {}, format.line(task.line).slice(0, 200))),
        badge(task.state),
        [task.reason !== "cancelled" && format.cause(task), tries].filter(Boolean).join(", "),
        timeOf(last),
        last?.peak_memory ? format.size(last.peak_memory) : "",
        format.line(last?.host ?? ""),
        task.child_job === null ? output && h("samp", {}, output) : h("a", { href: linkTo(task.child_job) }, `Job ${task.child_job}`),
    ];
    return { key: task.index, cells };
}

/**
 * Buttons that limit a list to the tasks in one state.
 * @param {Counts} counts
 * @param {() => void} refresh
 */
export function stateChooser(counts, refresh) {
    const states = format.STATES.filter(state => counts[state] > 0 || state === chosenState());
    /** @type {[string, string][]} */
    const choices = [["", "All"], ...states.map(state => /** @type {[string, string]} */ ([state, format.capital(state)]))];
    function choose(/** @type {string} */ state) {
        setParameters({ state, pages: "" });
        refresh();
    }
    return (states.length > 1 || chosenState()) && chooser("Tasks shown", choices, chosenState() ?? "", choose);
}

/**
 * @param {import("./refresh.js").View} view
 * @param {number} id
 * @param {() => Job} currentJob
 */
export function taskList(view, id, currentJob) {
    const element = create(h("section.card", { id: "tasks" }));
    const lastLinesOf = lastLineReader(id);
    const index = /** @type {HTMLInputElement} */ (
        create(h("input", { type: "number", min: 0, max: HIGHEST_INDEX, required: true, id: "from-index" })));
    function jump(/** @type {Event} */ event) {
        event.preventDefault();
        goToPage(index.valueAsNumber);
        refresh.now();
    }

    const refresh = refresher(view, 2000, async () => {
        const [state, from] = [chosenState(), pageStart()];
        /** @type {{ tasks: Task[], next: number | null }} */
        const { tasks, next } = await get(`/v1/jobs/${id}/tasks`, { from, limit: PAGE_SIZE, state, joined: 1 });
        const lines = await lastLinesOf(tasks);
        const { counts, workflow: hasNames, progress } = currentJob();
        const workflow = hasNames && !progress;
        const columns = [`name:${workflow ? "Step" : "Task"}`, "state:State", "cause:Outcome", "figure:Time", "figure memory:Memory", "host:Host", "words:Last output"];
        render(element,
            cardHeading(workflow ? "Steps" : "Tasks", stateChooser(counts, refresh.now)),
            tasks.length > 0
                ? table("tasks", columns, tasks.map((task, position) => row(id, task, lines[position])))
                : h("p.empty", {}, `No ${state ?? ""} tasks${from !== null ? " from there on" : ""}.`),
            totalOf(counts) > PAGE_SIZE && h("footer", {},
                h("form", { onsubmit: jump }, h("label", { for: "from-index" }, "From index"), index),
                pageButtons(next, refresh.now)));
    });
    return { element, refresh };
}
