// The view for administrators: every user's load, the services' health, drains and bans.

import { get, now, post } from "./api.js";
import { parseDuration } from "./description.js";
import { showForm, toast, withFailureToast } from "./dialog.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { poll } from "./refresh.js";
import { badge, cardHeading, factList, gatewayMessage, notice, table } from "./widgets.js";

/** @typedef {{ scope: string, name: string }} DrainTarget */

const REASON = { name: "reason", label: "Reason, which users are told" };

/** @param {string} words @param {string} label @param {() => void} onclick */
function button(words, label, onclick) {
    return h("button", { "aria-label": label, onclick }, words);
}

function describeTarget(/** @type {DrainTarget} */ { scope, name }) {
    return scope === "gateway" ? "the gateway" : `${scope} ${name}`.trim();
}

/** @param {string} name It is empty if the administrator is to type it. @param {() => void} refresh */
function askToBan(name, refresh) {
    const explanation = "A ban cancels the user's jobs, ends their partitions, and refuses their requests until it is lifted.";
    showForm("Ban a user", explanation, [{ name: "name", label: "Account, or the name in a certificate", value: name }, REASON], "Ban", async request => {
        const { tasks } = await post("/v1/admin/ban", request);
        toast(`Banned ${request.name}. That has cancelled ${format.countOf(tasks, "task")}.`);
        refresh();
    });
}

/** @param {DrainTarget} target A node's name is typed. @param {() => void} refresh */
function askToDrain(target, refresh) {
    const fields = [
        ...(target.scope === "node" ? [{ name: "name", label: "The node's host name" }] : []),
        REASON,
        { name: "time", label: "Stop what still runs after", placeholder: "never, or such as 2h" },
    ];
    const explanation = "No more tasks start there. Those that are running may finish.";
    showForm(`Drain ${target.scope === "node" ? "a node" : describeTarget(target)}`, explanation, fields, "Drain", async ({ name, reason, time }) => {
        await post("/v1/admin/drain", { ...target, name: name ?? target.name, reason, deadline: time ? now() + parseDuration(time) : null });
        refresh();
    });
}

/** @param {string} route @param {object} request @param {() => void} refresh */
function undo(route, request, refresh) {
    return () => withFailureToast(() => post(`/v1/admin/${route}`, request).then(refresh));
}

/** @param {Info["queues"]} queues @param {() => void} refresh */
function loadCard(queues, refresh) {
    const rows = [...new Set(queues.map(queue => format.line(queue.owner)))].map(user => {
        const own = queues.filter(queue => format.line(queue.owner) === user);
        const sum = (/** @type {(queue: Info["queues"][0]) => number} */ countOf) => own.reduce((total, queue) => total + countOf(queue), 0);
        const running = sum(queue => queue.counts.running);
        const figures = [
            format.countOf(sum(queue => queue.jobs), "job"),
            `${format.number(running)} running`,
            `${format.number(sum(queue => queue.counts.ready))} ready`,
            `${format.number(sum(queue => queue.counts.waiting + queue.counts.held))} to come`,
        ];
        return { key: user, running, cells: [user, ...figures, button("Ban…", `Ban ${user}`, () => askToBan(user, refresh))] };
    });
    const columns = ["name:User", "figure:Unfinished jobs", "figure:Running tasks", "figure:Ready tasks", "figure:Waiting or held", "actions:Actions"];
    return h("section.card", { id: "users" },
        cardHeading("Load by user"),
        rows.length > 0 ? table("admin", columns, rows.sort((one, other) => other.running - one.running)) : h("p.empty", {}, "No user has unfinished jobs."));
}

function healthCard(/** @type {AdminStatus} */ { services, problem, closed }) {
    const copiesBadge = (/** @type {number} */ copies) => (copies > 0 ? badge("done", `${copies} working`) : badge("failed", "none working"));
    return h("section.card.stack", { id: "health" },
        cardHeading("Services"),
        factList([["Gateway", badge("done", "answering")], ["Database", badge("done", "answering")],
            ...services.map(({ name, copies }) => /** @type {[string, ReturnType<typeof badge>]} */ ([format.capital(name), copiesBadge(copies)]))]),
        problem && notice(gatewayMessage(format.sentence(problem)), "failed"),
        closed !== null && notice(`The gateway is closed to new jobs${closed ? `: ${format.line(closed)}` : ""}.`, "held"));
}

/** @param {AdminStatus["drains"]} drains @param {Site[]} sites @param {() => void} refresh */
function drainCard(drains, sites, refresh) {
    const rows = drains.map(({ scope, name, scheduler, reason, tasks, deadline }) => {
        const what = describeTarget({ scope, name });
        const left = `${format.countOf(tasks, "task")} left${deadline === null ? "" : `, until ${format.dateAndTime(deadline)}`}`;
        const resume = scheduler ? `by ${scheduler}'s scheduler` : button("Resume", `Resume ${what}`, undo("resume", { scope, name }, refresh));
        return { key: `${what} ${scheduler}`, cells: [format.capital(what), format.line(reason), left, resume] };
    });
    const targets = [{ scope: "gateway", name: "" }, ...sites.map(({ name }) => ({ scope: "site", name }))];
    return h("section.card", { id: "drains" },
        cardHeading("Drains"),
        rows.length > 0 ? table("admin", ["name:Drained", "cause:Reason", "when:Still running", "actions:Actions"], rows) : h("p.empty", {}, "Nothing is drained."),
        h("footer", {},
            targets.map(target => h("button", { onclick: () => askToDrain(target, refresh) }, `Drain ${describeTarget(target)}…`)),
            h("button", { onclick: () => askToDrain({ scope: "node", name: "" }, refresh) }, "Drain a node…")));
}

/** @param {AdminStatus["bans"]} bans @param {() => void} refresh */
function banCard(bans, refresh) {
    const rows = bans.map(({ name, reason, admin, since }) => ({
        key: name,
        cells: [format.line(name), format.line(reason), `${format.dateAndTime(since)}, by ${admin}`, button("Lift", `Lift the ban on ${name}`, undo("unban", { name }, refresh))],
    }));
    return h("section.card", { id: "bans" },
        cardHeading("Bans"),
        rows.length > 0 ? table("admin", ["name:User", "cause:Reason", "when:Since", "actions:Actions"], rows) : h("p.empty", {}, "Nobody is banned."),
        h("footer", {}, h("button", { onclick: () => askToBan("", refresh) }, "Ban a user…")));
}

/** @param {import("./refresh.js").View} view */
export function adminView(view) {
    view.setTitle("Administration");
    const element = create(h("div.stack"));
    const refresh = poll(view, 2000, async () => {
        /** @type {[Info, AdminStatus]} */
        const [info, status] = await Promise.all([get("/v1/info"), get("/v1/admin/status")]);
        render(element, healthCard(status), loadCard(info.queues, refresh.now), drainCard(status.drains, info.sites, refresh.now), banCard(status.bans, refresh.now));
    });
    return [h("header.title", {}, h("h1", {}, "Administration")), element];
}
