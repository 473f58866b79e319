// One task: why it is where it is, its attempts and its output.

import { actionButton, actionsFor, retryWithMoreButton } from "./actions.js";
import { ApiError, get } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { poll } from "./refresh.js";
import { timeOf } from "./task_list.js";
import { taskOutput } from "./task_output.js";
import { badge, cardHeading, factList, gatewayMessage, jobViewHeading, linkTo, notice, table } from "./widgets.js";

const COLUMNS = ["number:Attempt", "when:Started", "figure:Time", "figure cpu:CPU time", "figure memory:Memory", "host:Host", "cause:Outcome"];

function row(/** @type {Attempt} */ attempt) {
    const outcome = attempt.ended === null ? "Running" : format.cause(attempt) || "Succeeded";
    const cells = [
        `${attempt.number}`,
        attempt.started !== null && format.dateAndTime(attempt.started, true),
        timeOf(attempt),
        attempt.cpu_time !== null && format.duration(attempt.cpu_time),
        attempt.peak_memory !== null && format.size(attempt.peak_memory),
        format.line(attempt.host),
        [outcome, attempt.detail && `: ${format.line(attempt.detail)}`],
    ];
    return { key: attempt.number, cells };
}

function workCard(/** @type {Task["work"]} */ { command, command_label, shell, directory, resources }) {
    const shown = command_label || format.text(shell) || format.command(command);
    return h("section.card.stack", { key: "work", id: "work" },
        factList([["Needs", format.needs(resources)], ["Directory", format.line(directory)]]),
        shown && h("pre.command", { "tabindex": 0, "aria-label": "Command" }, shown));
}

/** @param {import("./refresh.js").View} view @param {number} id @param {number} index */
export function taskView(view, id, index) {
    const target = `${id}.${index}`;
    view.setTitle(`Task ${target}`);
    const element = create(h("div.stack"));
    const output = taskOutput(id);
    let shown = "";
    const refresh = poll(view, 1500, async () => {
        /** @type {[Job, { tasks: Task[] }, { why: Bytes }]} */
        const [job, { tasks: [task] }, { why }] = await Promise.all([
            get(`/v1/jobs/${id}`),
            get(`/v1/jobs/${id}/tasks`, { from: index, limit: 1, work: 1, joined: 1 }),
            get(`/v1/jobs/${target}/why`),
        ]);
        if (task?.index !== index) throw new ApiError("not_found", `there is no task ${target}`);
        // Its output may be megabytes, and is not read again unless it can have changed.
        const snapshot = JSON.stringify([task, why]);
        if (snapshot === shown && task.state !== "running") return;
        await output.draw(job, task);
        shown = snapshot;
        const actions = [
            task.child_job !== null && h("a.button", { href: linkTo(task.child_job) }, `Open job ${task.child_job}`),
            task.state === "failed" && task.child_job === null && retryWithMoreButton(target, task.reason, [index], refresh.now),
            actionsFor({ [task.state]: 1 }).map(action => actionButton(action, target, refresh.now)),
        ];
        render(element,
            jobViewHeading(job, `${index}`, [h("bdi", {}, job.workflow ? format.line(task.line) : `Task ${target}`), badge(task.state)], actions),
            task.state !== "done" && notice(gatewayMessage(why), task.state),
            !job.workflow && task.line !== null && h("pre.command", { "tabindex": 0, "aria-label": "Its line" }, format.text(task.line)),
            workCard(task.work),
            task.history.length > 0 && h("section.card", { key: "attempts", id: "attempts" },
                cardHeading("Attempts"), table("attempts", COLUMNS, task.history.map(row))),
            output.element);
    });
    return element;
}
