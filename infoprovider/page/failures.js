// A job's failed tasks, in groups with the same cause and message.

import { retryWithMoreButton } from "./actions.js";
import { get } from "./api.js";
import { showDialog, withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import { saveFile } from "./download.js";
import * as format from "./format.js";
import { cardHeading, linkTo, remark } from "./widgets.js";

const FIRST_GROUPS = 6;
const EXAMPLES = 5;
/** A text field with more lines than this is slow. */
const MAX_SHOWN_INPUTS = 10_000;

/** Returns what tells each task of the group from the others: its line, its parameters, its name or its index. */
async function readInputs(/** @type {number} */ job, /** @type {FailureGroup} */ group) {
    // The gateway may have forgotten the groups since they were shown, and a summary makes them again.
    while ((await get(`/v1/jobs/${job}/summary`)).ungrouped > 0);
    const inputs = [];
    for (let from = /** @type {number | null} */ (0); from !== null; ) {
        /** @type {{ indices: number[], lines: Bytes[], next: number | null }} */
        const page = await get(`/v1/jobs/${job}/failures`, { group: group.id, from, limit: 10_000 });
        inputs.push(...page.indices.map((index, position) => format.text(page.lines[position]) || `${index}`));
        from = page.next;
    }
    return inputs;
}

async function showInputs(/** @type {number} */ job, /** @type {FailureGroup} */ group) {
    const inputs = await readInputs(job, group);
    const field = /** @type {HTMLTextAreaElement} */ (create(h("textarea.inputs", { "readonly": true, "rows": 10, "wrap": "off", "aria-label": "Inputs" },
        inputs.slice(0, MAX_SHOWN_INPUTS).join("\n"))));
    const download = () => saveFile(`${job}.failed.txt`, [`${inputs.join("\n")}\n`]);
    showDialog(`Inputs of ${format.countOf(inputs.length, "failed task")}`, h("div.stack", {},
        field,
        inputs.length > MAX_SHOWN_INPUTS && remark(`These are the first ${format.number(MAX_SHOWN_INPUTS)}. The download has all.`),
        h("div", {}, h("button", { onclick: download }, "Download"))), "Close");
    field.focus();
    field.select();
}

/** @param {Job} job @param {FailureGroup} group @param {() => void} refresh */
function entry(job, group, refresh) {
    const example = (/** @type {number} */ index, /** @type {number} */ position) => h("a", { href: linkTo(job.id, index) },
        `${job.id}.${index}`, group.lines[position] && [" ", h("bdi", {}, format.line(group.lines[position]).slice(0, 60))]);
    const hasRunOut = group.reason === "out_of_memory" || group.reason === "time_limit";
    return h("li", { key: group.id },
        h("a.row", { href: linkTo(job.id, group.examples[0]) }, format.cause(group)),
        h("span.count", {}, format.countOf(group.tasks, "task")),
        group.message && h("samp", {}, format.line(format.printed(group.message))),
        h("div.bar", {}, h("i.failed", { style: { width: `${Math.min((100 * group.tasks) / job.counts.failed, 100)}%` } })),
        h("span.examples", {}, group.examples.slice(0, EXAMPLES).map(example), group.tasks > EXAMPLES && "…"),
        h("div.buttons", {},
            h("button", { onclick: () => withFailureToast(() => showInputs(job.id, group)) }, "Copy inputs"),
            hasRunOut && retryWithMoreButton(`${job.id}`, group.reason, group.examples, refresh)));
}

/** @param {() => void} refresh It is called after a retry. */
export function failureCard(refresh) {
    const element = create(h("section.card", { id: "failures" }));
    let showsAll = false;

    /** @param {Job} job @param {Summary} summary */
    function draw(job, summary) {
        const { failures, ungrouped } = summary;
        if (failures.length === 0) return render(element);
        const shown = showsAll ? failures : failures.slice(0, FIRST_GROUPS);
        const rest = failures.slice(shown.length);
        function showAll() {
            showsAll = true;
            draw(job, summary);
        }
        render(element,
            cardHeading("Failures", ungrouped > 0 && remark(`${format.number(ungrouped)} more are being grouped`)),
            h("ul.failures", {}, shown.map(group => entry(job, group, refresh))),
            rest.length > 0 && h("footer", {},
                remark(`${format.countOf(rest.reduce((sum, group) => sum + group.tasks, 0), "task")} in ${format.countOf(rest.length, "more group")}`),
                h("button", { onclick: showAll }, "Show all")));
    }
    return { element, draw };
}
