// One job. Its status is one row of the database, and is read each second; the rest follows when that changes.

import { actionButton, actionsFor } from "./actions.js";
import { get } from "./api.js";
import { campaignCards, isCampaign } from "./campaign.js";
import { create, h, render } from "./dom.js";
import { failureList } from "./failures.js";
import * as format from "./format.js";
import { workflowGraph } from "./graph.js";
import { timing } from "./job_list.js";
import { outputCards, readOutput } from "./output.js";
import { endedIn, totalOf } from "./progress.js";
import { poll, refresher } from "./refresh.js";
import { runTimes } from "./run_times.js";
import { taskList } from "./task_list.js";
import { factList, gatewayMessage, jobBadge, notice, progressBar } from "./widgets.js";

/** @typedef {import("./refresh.js").View} View */

function describeResources(/** @type {Job["resources"]} */ { cpus, memory, time, mode, nodes, ranks, ...named }) {
    const isWhole = mode === "co" || nodes > 1;
    const parts = [
        isWhole ? format.countOf(nodes, "whole node") : format.countOf(cpus, "core"),
        memory > 0 && format.size(memory),
        ranks > 0 && `${format.countOf(ranks, "rank")} on each`,
        ...format.amounts(named),
        time > 0 && format.duration(time),
    ];
    return parts.filter(Boolean).join(", ");
}

function progress(/** @type {Job} */ job) {
    const { counts } = job;
    const { words, rate } = timing(job);
    const states = format.STATES.filter(state => counts[state] > 0);
    return h("div.progress", {},
        h("p", {},
            h("span", {}, h("b", {}, `${Math.floor((100 * endedIn(counts)) / totalOf(counts))}%`),
                ` of ${format.countOf(totalOf(counts), job.workflow ? "node" : "task")}`),
            h("span.timing", {}, rate && `${rate} · `, words)),
        progressBar(counts),
        h("p.legend", {}, states.map(state => h("span", { key: state, class: state }, `${format.number(counts[state])} ${state}`))));
}

/** @param {Job} job @param {Summary | null} summary */
function facts(job, summary) {
    const command = format.command(summary?.command ?? []);
    return [
        factList([
            ["Submitted", format.dateAndTime(job.submitted, true)],
            ["Started", job.started !== null && format.dateAndTime(job.started, true)],
            ["Ended", job.ended !== null && format.dateAndTime(job.ended, true)],
            [job.workflow ? "Largest need" : "Each needs", describeResources(job.resources)],
            ["Site", summary?.site],
            ["Project", format.line(job.project)],
            ["Directory", format.line(summary?.directory ?? "")],
        ]),
        command && h("pre.command", { "tabindex": 0, "aria-label": "Command" }, command),
    ];
}

/** A job of one task shows its output here, so that the user need not open the task. */
function singleTaskOutput(/** @type {View} */ view, /** @type {number} */ id) {
    const element = create(h("div.stack"));
    const refresh = refresher(view, 2000, async () => render(element, outputCards(id, await readOutput(id, 0, null))));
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
    const failures = create(h("section.card", { id: "failures" }));
    const histogram = runTimes(view);
    const graph = workflowGraph(view, id);
    const tasks = taskList(view, id, () => /** @type {Job} */ (job));
    const output = singleTaskOutput(view, id);
    const campaign = campaignCards(view, () => /** @type {Job} */ (job));

    function draw() {
        if (!job) return;
        const name = format.line(job.name);
        view.setTitle(`Job ${id}: ${name}`);
        render(head,
            h("header.title", {},
                h("div", {},
                    h("p.trail", {}, h("a", { href: "#/" }, "Jobs"), ` / ${id}`),
                    h("h1", {}, h("bdi", {}, name), jobBadge(job))),
                h("div.actions", {}, actionsFor(job.counts).map(action => actionButton(action, `${id}`, status.now)))),
            h("section.card.stack", { id: "job" },
                !isCampaign(job) && progress(job), job.state !== "done" && why && notice(gatewayMessage(why), job.state), facts(job, summary)));
    }

    const explanation = refresher(view, 2000, async () => {
        ({ why } = await get(`/v1/jobs/${id}/why`));
        draw();
    });
    const summaryRefresher = refresher(view, 4000, async () => {
        const { counts } = /** @type {Job} */ (job);
        const fresh = (summary = /** @type {Summary} */ (await get(`/v1/jobs/${id}/summary`)));
        draw();
        render(failures, totalOf(counts) > 1 && failureList(id, fresh.failures, counts.failed));
        histogram.draw(fresh, counts.done);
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
    return [head, campaign.element, graph.element, h("div.pair", {}, failures, histogram.element), tasks.element, output.element];
}
