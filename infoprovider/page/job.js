// One job. Its status is one row of the database, and is read each second; the rest follows when that changes.

import { actionButton, actionsFor, retryWithMoreButton } from "./actions.js";
import { get } from "./api.js";
import { campaignCards, isCampaign } from "./campaign.js";
import { create, h, render } from "./dom.js";
import { failureCard } from "./failures.js";
import * as format from "./format.js";
import { workflowGraph } from "./graph.js";
import { describeShare, lacksResults, timing, totalOf, workOf } from "./progress.js";
import { poll, refresher } from "./refresh.js";
import { runTimes } from "./run_times.js";
import { taskList } from "./task_list.js";
import { taskOutput } from "./task_output.js";
import { factList, gatewayMessage, jobBadge, jobViewHeading, linkTo, notice, progressBar } from "./widgets.js";

/** @typedef {import("./refresh.js").View} View */

/** The gateway describes no larger job for the editor. */
const MAX_EDITED_TASKS = 200;

function progress(/** @type {Job} */ job) {
    const { counts } = job;
    const { unit, done, total, failed } = workOf(job);
    const { words, rate } = timing(job);
    const share = job.progress ? `: ${describeShare(job)}` : `, of ${format.countOf(total, unit)}`;
    const stateEntry = (/** @type {State} */ state) =>
        counts[state] > 0 && h("span", { key: state, class: state }, `${format.number(counts[state])} ${state}`);
    const legend = job.progress
        ? [!isCampaign(job) && stateEntry("running"), failed > 0 && h("span.failed", {}, format.countOf(failed, "failure"))]
        : format.STATES.map(stateEntry);
    return h("div.progress", {},
        h("p", {},
            h("span", {}, h("b", {}, `${total > 0 ? Math.floor((100 * done) / total) : 0}% done`), share),
            h("span.timing", {}, rate && `${rate} · `, words)),
        progressBar(job),
        h("p.legend", {}, legend));
}

/** @param {Job} job @param {Summary | null} summary @param {() => void} refresh */
function buttons(job, summary, refresh) {
    const { id, counts } = job;
    const isPlain = !job.progress && !isCampaign(job);
    const mayBeCopied = isPlain && totalOf(counts) <= MAX_EDITED_TASKS && !summary?.command_label;
    const link = (/** @type {string} */ href, /** @type {string} */ words) => h("a.button", { key: words, href }, words);
    return [
        isPlain && totalOf(counts) > 1 && [link(`${linkTo(id)}/output`, "Output"), link(`${linkTo(id)}/results`, "Results")],
        mayBeCopied && link(`#/compose?from=${id}`, "Edit a copy"),
        counts.failed > 0 && !isCampaign(job) && retryWithMoreButton(`${id}`, null, [], refresh),
        actionsFor(counts).map(action => actionButton(action, `${id}`, refresh)),
    ];
}

/** @param {Job} job @param {Summary | null} summary */
function facts(job, summary) {
    const command = summary?.command_label || format.command(summary?.command ?? []);
    return [
        factList([
            ["Submitted", format.dateAndTime(job.submitted, true)],
            ["Started", job.started !== null && format.dateAndTime(job.started, true)],
            ["Ended", job.ended !== null && format.dateAndTime(job.ended, true)],
            [job.workflow && !job.progress ? "Largest step" : "Each needs", format.needs(job.resources)],
            ["Changes", job.has_changed_tasks && "Some tasks have other settings, which their own views show"],
            ["Site", summary?.site],
            ["Project", format.line(job.project)],
            ["Directory", format.line(summary?.directory ?? "")],
        ]),
        command && h("pre.command", { "tabindex": 0, "aria-label": "Command" }, command),
    ];
}

/** A job of one task shows its output here, so that the user need not open the task. */
function singleTaskOutput(/** @type {View} */ view, /** @type {number} */ id, /** @type {() => Job} */ job) {
    const { element, draw } = taskOutput(id);
    const refresh = refresher(view, 2000, async () => draw(job(), (await get(`/v1/jobs/${id}/tasks`, { limit: 1 })).tasks[0]));
    return { element, refresh };
}

/** @param {View} view @param {number} id */
export function jobView(view, id) {
    /** @type {Job | null} */
    let job = null;
    /** @type {Summary | null} */
    let summary = null;
    /** @type {Bytes} */
    let why = "";
    const head = create(h("div.stack"));
    const failures = failureCard(() => status.now());
    const histogram = runTimes(view);
    const graph = workflowGraph(view, id);
    const tasks = taskList(view, id, () => /** @type {Job} */ (job));
    const output = singleTaskOutput(view, id, () => /** @type {Job} */ (job));
    const campaign = campaignCards(view, () => /** @type {Job} */ (job));

    function draw() {
        if (!job) return;
        const name = format.line(job.name);
        view.setTitle(`Job ${id}: ${name}`);
        render(head,
            jobViewHeading(job, null, [h("bdi", {}, name), jobBadge(job)], buttons(job, summary, status.now)),
            h("section.card.stack", { id: "job" },
                (job.progress || !isCampaign(job)) && progress(job),
                job.state !== "done" && why && notice(gatewayMessage(why), job.state),
                lacksResults(job) && why && notice(gatewayMessage(why), "held"),
                facts(job, summary)));
    }

    const explanation = refresher(view, 2000, async () => {
        ({ why } = await get(`/v1/jobs/${id}/why`));
        draw();
    });
    const summaryRefresher = refresher(view, 4000, async () => {
        const latest = /** @type {Job} */ (job);
        const fresh = (summary = /** @type {Summary} */ (await get(`/v1/jobs/${id}/summary`)));
        draw();
        if (totalOf(latest.counts) > 1) failures.draw(latest, fresh);
        histogram.draw(fresh, latest.counts.done);
        // The gateway groups many failures a part at a time, and notices a retry only when it has grouped all.
        const grouped = fresh.failures.reduce((sum, group) => sum + group.tasks, 0);
        if (fresh.ungrouped > 0) summaryRefresher.now();
        else if (grouped !== latest.counts.failed) summaryRefresher.soon();
    });
    const status = poll(view, 1000, async () => {
        const before = job;
        const latest = (job = /** @type {Job} */ (await get(`/v1/jobs/${id}`)));
        draw();
        const dependents = [explanation, tasks.refresh, ...(totalOf(latest.counts) === 1 ? [output.refresh] : [])];
        if (isCampaign(latest)) dependents.push(campaign.refresh);
        // These change even while the job does not: reasons for waiting, output, and the time that has passed.
        if (latest.ended === null) dependents.forEach(dependent => dependent.soon());
        if (latest.version === before?.version) return;
        const isMajorChange = latest.state !== before?.state || latest.counts.failed < before.counts.failed;
        for (const dependent of [...dependents, summaryRefresher, ...(isCampaign(latest) ? [] : [graph.refresh])]) isMajorChange ? dependent.now() : dependent.soon();
    });
    return [head, campaign.element, graph.element, h("div.pair", {}, failures.element, histogram.element), tasks.element, output.element];
}
