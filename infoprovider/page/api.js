// Requests to the gateway, under this browser's login. The login is in local storage, which only this origin
// can read. A cookie would go to every port of the machine, and so to its other users.

const LOGIN_KEY = "htcgrid.login";

/** @type {Login | null} */
let login = null;
let clockError = 0;

export class ApiError extends Error {
    /** @param {string} kind As in schemas/openapi.yaml. @param {string} message */
    constructor(kind, message) {
        super(message);
        this.kind = kind;
    }
}

/**
 * @param {string} method
 * @param {string} path
  * @param {object} [body]
 * @param {boolean} [wantsBytes]
 */
async function send(method, path, body, wantsBytes = false) {
    // A tunnel that has died leaves a request hanging.
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), 30_000);
    let reply, answer;
    try {
        reply = await fetch(path, {
            method,
            headers: login ? { Authorization: `Bearer ${login.token}` } : {},
            body: body && JSON.stringify(body),
            signal: timeout.signal,
        });
        answer = await (wantsBytes && reply.ok ? reply.blob() : reply.json());
    } catch {
        throw new ApiError("unavailable", "the gateway does not answer");
    } finally {
        clearTimeout(timer);
    }
    // The Date header is cut to whole seconds, so only a larger error is believed.
    const error = (Date.now() - Date.parse(reply.headers.get("Date") ?? "")) / 1000;
    clockError = Math.abs(error) > 5 ? error : 0;
    if (!reply.ok) throw new ApiError(answer.kind, answer.error);
    return answer;
}

/** @param {string} path @param {Record<string, string | number | null>} query Nulls are left out. */
export function get(path, query = {}) {
    const pairs = Object.entries(query).flatMap(([name, value]) => (value === null ? [] : `${name}=${value}`));
    return send("GET", pairs.length > 0 ? `${path}?${pairs.join("&")}` : path);
}

/** @param {string} path @returns {Promise<Blob>} */
export function getBytes(path) {
    return send("GET", path, undefined, true);
}

/** @param {string} path @param {object} [body] */
export function post(path, body) {
    return send("POST", path, body);
}

/** The time by the gateway's clock, in seconds since 1970. */
export function now() {
    return Date.now() / 1000 - clockError;
}

export function currentLogin() {
    login ??= JSON.parse(localStorage.getItem(LOGIN_KEY) ?? "null");
    return login;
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
