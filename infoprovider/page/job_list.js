// The user's jobs, a page at a time.

import { actionButton, actionsFor } from "./actions.js";
import { get, now } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { endedIn, estimateProgress, totalOf } from "./progress.js";
import { poll } from "./refresh.js";
import { cardHeading, chooser, jobBadge, linkTo, pageButton, progressBar, table } from "./widgets.js";

const PAGE_SIZE = 15;
const COLUMNS = ["name:Job", "state:State", "progress:Progress", "time:Time", "when:Submitted", "actions:Actions"];

// These outlast the view, so that coming back from a job finds the list as it was.
let onlyUnfinished = false;
/** @type {number[]} The last job of each newer page. */
let pageCursors = [];

/** How long the job has left, or has taken. */
export function timing(/** @type {Job} */ job) {
    const estimate = estimateProgress(job, now());
    if (estimate) return { words: `${format.coarseDuration(estimate.secondsLeft)} left`, rate: format.rate(estimate.rate) };
    if (job.started === null) return { words: "" };
    if (job.ended !== null) return { words: `took ${format.duration(job.ended - job.started)}` };
    return { words: `${format.coarseDuration(now() - job.started)} so far` };
}

/** @param {Job} job @param {() => void} refresh */
function row(job, refresh) {
    const { counts } = job;
    const countsLine = h("span.counts-line", {},
        `${format.number(endedIn(counts))} of ${format.number(totalOf(counts))}`,
        counts.failed > 0 && h("span.failed", {}, `${format.number(counts.failed)} failed`));
    const actions = actionsFor(counts).filter(action => action !== "hold");
    const cells = [
        h("a.row", { href: linkTo(job.id) }, h("span.id", {}, `${job.id}`), h("bdi", {}, format.line(job.name))),
        jobBadge(job),
        [progressBar(counts), countsLine],
        timing(job).words,
        format.dateAndTime(job.submitted),
        actions.map(action => actionButton(action, `${job.id}`, refresh)),
    ];
    return { key: job.id, cells };
}

function emptyMessage() {
    if (onlyUnfinished || pageCursors.length > 0) return h("p.empty", {}, `No ${onlyUnfinished ? "unfinished" : "older"} jobs.`);
    return h("p.empty", {}, "No jobs yet. ", h("a", { href: "#/submit" }, "Submit one"), ", or try ",
        h("code", {}, "htcgrid submit --array 1-100 -- sleep 1"));
}

/** @param {import("./refresh.js").View} view */
export function jobList(view) {
    const element = create(h("section.card", { id: "jobs" }));
    function goToPage(/** @type {number[]} */ newCursors, unfinished = onlyUnfinished) {
        [pageCursors, onlyUnfinished] = [newCursors, unfinished];
        refresh.now();
    }
    const refresh = poll(view, 1000, async () => {
        const asked = pageCursors;
        const query = { limit: PAGE_SIZE + 1, before: asked.at(-1) ?? null, unfinished: Number(onlyUnfinished) };
        const { jobs } = /** @type {{ jobs: Job[] }} */ (await get("/v1/jobs", query));
        const page = jobs.slice(0, PAGE_SIZE);
        const hasOlder = jobs.length > PAGE_SIZE;
        render(element,
            cardHeading("Your jobs", chooser("Jobs shown", [[false, "All"], [true, "Unfinished"]], onlyUnfinished,
                unfinished => goToPage([], unfinished))),
            page.length > 0 ? table("jobs", COLUMNS, page.map(job => row(job, refresh.now))) : emptyMessage(),
            (hasOlder || asked.length > 0) && h("footer", {},
                pageButton("Newer", asked.length > 0 && (() => goToPage(asked.slice(0, -1)))),
                pageButton("Older", hasOlder && (() => goToPage([...asked, page[PAGE_SIZE - 1].id])))));
    });
    return element;
}
