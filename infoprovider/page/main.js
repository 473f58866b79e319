// Logging in, and showing the view that the address names.

import { currentAddress } from "./address.js";
import { adminView } from "./admin.js";
import { ApiError, ageOfFigures, currentLogin, forgetLogin, isGatewaySilent, logIn, post } from "./api.js";
import { toast } from "./dialog.js";
import { byId, create, h, render } from "./dom.js";
import { editorView } from "./editor.js";
import * as format from "./format.js";
import { jobView } from "./job.js";
import { jobOutputView } from "./job_output.js";
import { onKey, showKeys } from "./keys.js";
import { overview } from "./overview.js";
import { partitionsView } from "./partitions.js";
import { resultsView } from "./results.js";
import { submitView } from "./submit.js";
import { taskView } from "./task.js";
import { gatewayMessage } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {import("./refresh.js").View} View */

const TABS = [["#/", "Overview"], ["#/partitions", "Partitions"], ["#/submit", "New job"], ["#/compose", "New workflow"]];
const ADMIN_TAB = ["#/admin", "Admin"];

let showing = new AbortController();
/** @type {ApiError | null} Why the view's latest request has failed, if it has. */
let trouble = null;

/** @param {View} view @returns {Content} */
function contentAtAddress(view) {
    const { path, query } = currentAddress();
    const [, job, index, part] = path.match(/^#\/jobs\/(\d+)(?:\.(\d+)|\/(output|results))?$/) ?? [];
    if (index) return taskView(view, Number(job), Number(index));
    if (part) return (part === "output" ? jobOutputView : resultsView)(view, Number(job));
    if (job) return jobView(view, Number(job));
    if (path === "#/compose") return editorView(view, query);
    if (path === "#/partitions") return partitionsView(view);
    if (path === "#/admin" && currentLogin()?.admin) return adminView(view);
    return path === "#/submit" ? submitView(view) : overview(view);
}

/** Ends the view that was on show, and shows another. */
function show(/** @type {(view: View) => Content} */ makeContent) {
    showing.abort();
    const { signal } = (showing = new AbortController());
    const setTitle = (/** @type {string} */ title) => {
        if (!signal.aborted) document.title = `${title} · htcgrid`;
    };
    drawMasthead();
    report(null);
    const content = create(h("div.view", { tabindex: -1 }));
    render(content, makeContent({ signal, setTitle, report: error => signal.aborted || report(error) }));
    render(byId("view"), content);
    scrollTo(0, 0);
    content.focus({ preventScroll: true });
}

function showMessage(/** @type {string} */ title, /** @type {Content[]} */ ...content) {
    show(view => {
        view.setTitle(title);
        return h("section.message", {}, h("h1", {}, title), content);
    });
}

function showLoggedOut(/** @type {string} */ title) {
    showMessage(title,
        h("p", {}, "To log in, run this where you use htcgrid, and open the link that it prints."),
        h("pre", {}, "htcgrid web"),
        h("p", {}, "What you had typed into a form will be there again."));
}

function report(/** @type {ApiError | null} */ error) {
    if (error?.kind === "forbidden") {
        forgetLogin();
        if (currentLogin()) navigate();
        else showLoggedOut("Your login has ended");
    } else if (error?.kind === "not_found" || error?.kind === "invalid") {
        showMessage("Not found", h("p", {}, gatewayMessage(format.sentence(error.message))), h("a", { href: "#/" }, "All jobs"));
    } else {
        trouble = error;
        drawTrouble();
    }
}

function drawTrouble() {
    const cause = trouble?.message ?? (isGatewaySilent() && "the gateway does not answer");
    const age = format.coarseDuration(ageOfFigures());
    render(byId("trouble"), cause && [format.sentence(cause), h("span", { "aria-live": "off" }, ` These figures are ${age} old.`), " Trying again…"]);
}

async function logOut() {
    try {
        await post("/v1/logout");
    } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        if (error.kind !== "forbidden") toast(`Only this browser has forgotten the login: ${error.message}.`, true);
    }
    forgetLogin();
    showLoggedOut("You are logged out");
}

function drawMasthead() {
    const login = currentLogin();
    const tabs = login?.admin ? [...TABS, ADMIN_TAB] : TABS;
    const current = tabs.find(([href]) => href === currentAddress().path) ?? tabs[0];
    render(byId("nav"), login && tabs.map(tab => h("a", { "href": tab[0], "aria-current": tab === current && "page" }, tab[1])));
    render(byId("account"), login && [
        h("span.user", {}, format.line(login.user)),
        h("button.quiet.keys", { onclick: showKeys }, "Shortcuts"),
        h("button.quiet", { onclick: logOut }, "Log out"),
    ]);
}

/** Logs in, and returns whether the page can go on. A used link is harmless if we are logged in already. */
async function openLink(/** @type {URLSearchParams} */ link) {
    history.replaceState(null, "", link.has("job") ? `#/jobs/${link.get("job")}` : "#/");
    try {
        await logIn(link.get("code") ?? "");
    } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        if (currentLogin()) return true;
        // The page gives its own remedy, so the gateway's is left out.
        showLoggedOut(format.capital(error.withoutRemedy));
        return false;
    }
    return true;
}

async function navigate() {
    if (location.hash.startsWith("#code=")) {
        showing.abort(); // The old view's requests use the earlier login.
        if (!(await openLink(new URLSearchParams(location.hash.slice(1))))) return;
    }
    if (currentLogin()) show(contentAtAddress);
    else showLoggedOut("You are not logged in");
}

addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
// A login in another tab serves this one too.
addEventListener("storage", () => byId("nav").childElementCount === 0 && currentLogin() && navigate());
setInterval(drawTrouble, 500);
navigate();
