// A job's failed tasks, by cause.

import { h } from "./dom.js";
import * as format from "./format.js";
import { cardHeading, linkTo, remark } from "./widgets.js";

const MAX_CAUSES = 8;
/** The gateway groups at most this many failed tasks. */
const MAX_TASKS = 5000;

/**
 * @param {number} job
 * @param {FailureGroup[]} groups
 * @param {number} failed The job's total of failed tasks.
 */
export function failureList(job, groups, failed) {
    if (groups.length === 0) return null;
    const tasksIn = (/** @type {FailureGroup[]} */ some) => some.reduce((sum, group) => sum + group.tasks, 0);
    const seen = tasksIn(groups);
    const rest = groups.slice(MAX_CAUSES);
    const entry = (/** @type {FailureGroup} */ group) =>
        h("li", { key: format.cause(group) },
            h("a.row", { href: linkTo(job, group.examples[0]) }, format.cause(group)),
            h("span.count", {}, format.countOf(group.tasks, "task")),
            h("div.bar", {}, h("i.failed", { style: { width: `${(100 * group.tasks) / seen}%` } })),
            h("span.examples", {},
                group.examples.map(index => h("a", { href: linkTo(job, index) }, `${job}.${index}`)),
                group.tasks > group.examples.length && "…"));
    const isCut = seen === MAX_TASKS && failed > seen;
    return [
        cardHeading("Failures", remark(isCut ? `the first ${format.number(seen)} of ${format.number(failed)}` : format.countOf(seen, "task"))),
        h("ul.failures", {}, groups.slice(0, MAX_CAUSES).map(entry)),
        rest.length > 0 && h("footer", {}, remark(`${format.countOf(tasksIn(rest), "task")} more, of ${format.countOf(rest.length, "other cause")}`)),
    ];
}
