// Requests to the gateway, under this browser's login. The login is in local storage, which only this origin
// can read. A cookie would go to every port of the machine, and so to its other users.

const LOGIN_KEY = "htcgrid.login";

/** @type {Login | null} */
let login = null;
let clockError = 0;
let lastAnswerAt = performance.now();
/** @type {Set<{ sentAt: number }>} */
const unanswered = new Set();

export class ApiError extends Error {
    /** @param {string} kind As in schemas/openapi.yaml. @param {string} message @param {string} withoutRemedy */
    constructor(kind, message, withoutRemedy = message) {
        super(message);
        this.kind = kind;
        this.withoutRemedy = withoutRemedy;
    }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body] A Blob is sent as it is, and anything else as JSON.
 * @param {boolean} [wantsBytes]
 * @returns {Promise<any>}
 */
async function send(method, path, body, wantsBytes = false) {
    const sentWith = login;
    const request = { sentAt: performance.now() };
    unanswered.add(request);
    // A tunnel that has died leaves a request hanging.
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), 30_000);
    let reply, answer;
    try {
        reply = await fetch(path, {
            method,
            headers: sentWith ? { Authorization: `Bearer ${sentWith.token}` } : {},
            body: body instanceof Blob ? body : body && JSON.stringify(body),
            signal: timeout.signal,
        });
        answer = await (wantsBytes && reply.ok ? reply.blob() : reply.json());
    } catch {
        throw new ApiError("unavailable", "the gateway does not answer");
    } finally {
        clearTimeout(timer);
        unanswered.delete(request);
    }
    // The Date header is cut to whole seconds, so only a larger error is believed.
    const error = (Date.now() - Date.parse(reply.headers.get("Date") ?? "")) / 1000;
    clockError = Math.abs(error) > 5 ? error : 0;
    if (reply.ok) {
        lastAnswerAt = performance.now();
        return answer;
    }
    // The same user may have logged in again in another tab.
    const stored = storedLogin();
    if (answer.kind !== "forbidden" || !sentWith || stored?.user !== sentWith.user || stored.token === sentWith.token)
        throw new ApiError(answer.kind, answer.error, answer.cause);
    login = stored;
    return send(method, path, body, wantsBytes);
}

/** @typedef {Record<string, string | number | null>} Query Nulls are left out. */

/** @param {string} path @param {Query} query */
function withQuery(path, query) {
    const pairs = Object.entries(query).flatMap(([name, value]) => (value === null ? [] : `${name}=${encodeURIComponent(value)}`));
    return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

/** @param {string} path @param {Query} query */
export function get(path, query = {}) {
    return send("GET", withQuery(path, query));
}

/** @param {string} path @param {Query} query @returns {Promise<Blob>} */
export function getBytes(path, query) {
    return send("GET", withQuery(path, query), undefined, true);
}

/** @param {string} path @param {object} [body] */
export function post(path, body) {
    return send("POST", path, body);
}

/** @param {string} path @param {object} body */
export function put(path, body) {
    return send("PUT", path, body);
}

/** Returns how many seconds ago the gateway last gave what was asked for. */
export function ageOfFigures() {
    return (performance.now() - lastAnswerAt) / 1000;
}

/** Whether the gateway has answered nothing for a few seconds, although it has been asked. */
export function isGatewaySilent() {
    const patience = 3000;
    return [...unanswered].some(({ sentAt }) => performance.now() - Math.max(sentAt, lastAnswerAt) > patience);
}

/** The time by the gateway's clock, in seconds since 1970. */
export function now() {
    return Date.now() / 1000 - clockError;
}

/** @returns {Login | null} */
function storedLogin() {
    return JSON.parse(localStorage.getItem(LOGIN_KEY) ?? "null");
}

export function currentLogin() {
    return (login ??= storedLogin());
}

export async function logIn(/** @type {string} */ code) {
    login = await post("/v1/login", { code });
    localStorage.setItem(LOGIN_KEY, JSON.stringify(login));
}

/** Leaves a newer login alone, which another tab may have stored. */
export function forgetLogin() {
    if (localStorage.getItem(LOGIN_KEY) === JSON.stringify(login)) localStorage.removeItem(LOGIN_KEY);
    login = null;
}
