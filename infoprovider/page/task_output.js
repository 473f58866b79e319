// The cards with one task's output: what was captured, and the files that its streams went to.

import { ApiError, get, getBytes, post } from "./api.js";
import { withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { STREAM_TITLES, describeMissing, outputOfTask, textOf } from "./output.js";
import { isFarm } from "./progress.js";
import { textCard } from "./text_card.js";
import { cardHeading, linkTo, remark } from "./widgets.js";

/** @typedef {import("./output.js").Stream} Stream */

const HIGHEST_PRIORITY = 1_000_000;

/** Submits a task that prints the file, and goes to its job. It runs as the user, where the file's own task ran. */
async function readByTask(/** @type {Job} */ job, /** @type {StreamFile} */ { path, site }) {
    const isOfEndedBatchJob = site.startsWith("@");
    const { id } = await post("/v1/jobs", {
        command: ["cat", "--", path],
        literal_braces: true,
        name: `read ${format.line(path).split("/").at(-1)?.slice(0, 50)}`,
        site: isOfEndedBatchJob ? "" : site,
        project: job.project,
        priority: Math.min(job.priority + 1, HIGHEST_PRIORITY),
        part_of: job.id,
    });
    location.hash = linkTo(id);
}

/** @param {string} id @param {string} title @param {import("./dom.js").Content[]} content */
function plainCard(id, title, ...content) {
    return h("section.card", { key: id, id }, cardHeading(title), h("footer", {}, content));
}

/** Output may go between two requests, and that must not close the whole view. */
function noteIfGone(/** @type {unknown} */ error) {
    if (!(error instanceof ApiError && ["not_found", "invalid"].includes(error.kind))) throw error;
    return h("p.empty", {}, format.sentence(error.message));
}

/** @param {number} id The job's id. */
export function taskOutput(id) {
    const element = create(h("div.stack"));
    /** @type {Map<string, ReturnType<typeof textCard>>} Each attempt gets new cards. */
    const cards = new Map();

    /** @param {Task} task @param {string} name @param {string} title @param {string} fileName */
    function cardFor(task, name, title, fileName) {
        const key = `${task.attempts} ${name}`;
        const card = cards.get(key) ?? textCard(name, title, fileName);
        cards.set(key, card);
        return card;
    }

    /** @param {Task} task @param {TaskOutput} output @param {Stream} stream */
    async function capturedCard(task, output, stream) {
        const [text, missing] = [textOf(id, output, stream), describeMissing(output, stream)];
        if (text.size === 0) return missing && plainCard(stream, STREAM_TITLES[stream], remark(missing));
        const card = cardFor(task, stream, STREAM_TITLES[stream], `${id}.${task.index}.${stream}.txt`);
        await card.show(text, missing);
        return card.element;
    }

    /** @param {Job} job @param {Task} task @param {StreamFile} file */
    async function fileCard(job, task, file) {
        const { stream, size, problem } = file;
        const path = format.line(file.path);
        const [name, title] = [`${stream}-file`, `${STREAM_TITLES[stream]} in ${path}`];
        if (problem !== null) return plainCard(name, title, remark(`The file cannot be read: ${problem}.`));
        if (size === 0) return plainCard(name, title, remark("The file is empty."));
        if (size === null) {
            return plainCard(name, title, remark("The gateway cannot read this file, but a short task of yours can."),
                h("button", { onclick: () => withFailureToast(() => readByTask(job, file)) }, "Read it with a task"));
        }
        const card = cardFor(task, name, title, path.slice(path.lastIndexOf("/") + 1));
        await card.show({ size, readPiece: offset => getBytes(`/v1/jobs/${id}.${task.index}/stream-piece`, { stream, offset }) });
        return card.element;
    }

    /** @param {Job} job @param {Task} task */
    async function draw(job, task) {
        if (task.attempts === 0) return render(element);
        /** @type {[TaskOutput | undefined, { files: StreamFile[] }]} */
        const [output, { files }] = await Promise.all([outputOfTask(id, task.index, "none"), get(`/v1/jobs/${id}.${task.index}/stream-files`)]);
        const isPurged = output?.overflow.some(rest => !rest.path && rest.size === 0);
        if (isFarm(job) && task.state === "done" && isPurged)
            return render(element, h("p.empty", {}, "Its result has been moved into the farm's output file."));
        const shown = await Promise.all([
            ...(output ? [capturedCard(task, output, "stderr"), capturedCard(task, output, "stdout")] : []),
            ...files.map(file => fileCard(job, task, file)),
        ].map(card => card.catch(noteIfGone)));
        const nothing = output ? "Its output has been purged." : "It has printed nothing, unless to a file of its own.";
        render(element, shown.some(Boolean) ? shown : task.child_job === null && h("p.empty", {}, nothing));
    }
    return { element, draw };
}
