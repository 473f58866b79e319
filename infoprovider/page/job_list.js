// The user's jobs, a page at a time. The address has the filter.

import { actionButton, actionsFor } from "./actions.js";
import { parameter, setParameters } from "./address.js";
import { get } from "./api.js";
import { create, h, render } from "./dom.js";
import * as format from "./format.js";
import { chosenState, pageButtons, pageStart } from "./paging.js";
import { describeShare, timing, workOf } from "./progress.js";
import { poll } from "./refresh.js";
import { cardHeading, jobBadge, linkTo, progressBar, table } from "./widgets.js";

const PAGE_SIZE = 15;
const COLUMNS = ["name:Job", "state:State", "progress:Progress", "time:Time", "when:Submitted", "actions:Actions"];
const FILTERS = ["name", "state", "since", "until"];

/** @param {Job} job @param {() => void} refresh */
function row(job, refresh) {
    const { failed } = workOf(job);
    const countsLine = h("span.counts-line", {},
        describeShare(job),
        failed > 0 && h("span.failed", {}, job.progress ? format.countOf(failed, "failure") : `${format.number(failed)} failed`));
    const actions = actionsFor(job.counts).filter(action => action !== "hold");
    const cells = [
        h("a.row", { href: linkTo(job.id) }, h("span.id", {}, `${job.id}`), h("bdi", {}, format.line(job.name))),
        jobBadge(job),
        [progressBar(job), countsLine],
        timing(job).words,
        format.dateAndTime(job.submitted),
        actions.map(action => actionButton(action, `${job.id}`, refresh)),
    ];
    return { key: job.id, cells };
}

function emptyMessage() {
    if (FILTERS.some(parameter)) return h("p.empty", {}, "No job matches. ", h("a", { href: "#/" }, "Show all jobs"));
    if (pageStart() !== null) return h("p.empty", {}, "No older jobs.");
    return h("p.empty", {}, "No jobs yet. ", h("a", { href: "#/submit" }, "Submit one"), ", or try ",
        h("code", {}, "htcgrid submit --array 1-100 -- sleep 1"));
}

/** Returns the local midnight that comes so many days after the start of a date, or null if that is no date. */
function midnight(/** @type {string} */ date, /** @type {number} */ daysLater) {
    const time = new Date(`${date}T00:00`);
    time.setDate(time.getDate() + daysLater);
    return time.getTime() >= 0 && time.getFullYear() < 3000 ? time.getTime() / 1000 : null;
}

function filterForm(/** @type {() => void} */ refresh) {
    function oninput(/** @type {Event} */ event) {
        const { name, value } = /** @type {HTMLInputElement} */ (event.target);
        if (value === parameter(name)) return;
        const isStillTyping = name !== "state" && parameter(name) !== "";
        setParameters({ [name]: value, pages: "" }, isStillTyping);
        refresh();
    }
    const option = (/** @type {string} */ state) => h("option", { value: state, selected: parameter("state") === state }, format.capital(state));
    const date = (/** @type {string} */ name, /** @type {string} */ label) =>
        h("label", {}, label, h("input", { name, type: "date", id: `filter-${name}`, value: parameter(name) }));
    return create(h("form.filter", { role: "search", oninput, onchange: oninput, onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
        h("input", { "type": "search", "name": "name", "id": "filter-name", "value": parameter("name"), "placeholder": "Name", "aria-label": "Name" }),
        h("select", { "name": "state", "id": "filter-state", "aria-label": "State" },
            h("option", { value: "" }, "Any state"), ["unfinished", ...format.STATES].map(option)),
        date("since", "From"),
        date("until", "to")));
}

/** @param {import("./refresh.js").View} view */
export function jobList(view) {
    const element = create(h("section.card", { id: "jobs" }));
    const filter = filterForm(() => refresh.now());
    const refresh = poll(view, 1000, async () => {
        const { jobs } = /** @type {{ jobs: Job[] }} */ (await get("/v1/search", {
            limit: PAGE_SIZE + 1,
            before: pageStart(),
            name: parameter("name").trim() || null,
            state: chosenState(),
            unfinished: Number(parameter("state") === "unfinished"),
            since: midnight(parameter("since"), 0),
            until: midnight(parameter("until"), 1),
        }));
        const page = jobs.slice(0, PAGE_SIZE);
        const buttons = pageButtons(jobs.length > PAGE_SIZE ? page[PAGE_SIZE - 1].id : null, refresh.now, ["Newer", "Older"]);
        render(element,
            cardHeading("Your jobs", filter),
            page.length > 0 ? table("jobs", COLUMNS, page.map(job => row(job, refresh.now))) : emptyMessage(),
            buttons && h("footer", {}, buttons));
    });
    return element;
}
