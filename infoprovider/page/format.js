// Formats values for people to read.

/** @type {State[]} In the order of a progress bar. */
export const STATES = ["done", "failed", "cancelled", "running", "ready", "waiting", "held"];

/** @type {Counts} */
export const NO_COUNTS = { done: 0, failed: 0, cancelled: 0, running: 0, ready: 0, waiting: 0, held: 0 };

const numbers = new Intl.NumberFormat("en");
const clock = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const fineClock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export function rawBytes(/** @type {Bytes} */ bytes) {
    if (typeof bytes === "string") return new TextEncoder().encode(bytes);
    return Uint8Array.from(atob(bytes.base64), letter => letter.charCodeAt(0));
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function text(/** @type {Bytes | null} */ bytes) {
    if (bytes === null || typeof bytes === "string") return bytes ?? "";
    return new TextDecoder().decode(rawBytes(bytes));
}

/** Returns the text on one line, with nothing that could hide or reorder the text around it. */
export function line(/** @type {Bytes | null} */ bytes) {
    return text(bytes).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, letter => {
        const escaped = JSON.stringify(letter).slice(1, -1);
        return escaped === letter ? `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}` : escaped;
    });
}

/** What a program printed, less the codes that would have coloured it on a terminal. */
export function printed(/** @type {Bytes} */ bytes) {
    return text(bytes).replace(/\x1b\[[0-9;]*[mK]/g, "");
}

export function sentence(/** @type {string} */ words) {
    return capital(words) + (/[.?]$/.test(words) ? "" : ".");
}

export function capital(/** @type {string} */ words) {
    return words.charAt(0).toUpperCase() + words.slice(1);
}

export function number(/** @type {number} */ value) {
    return numbers.format(value);
}

/** Returns text such as "1 task" or "2,000 tasks". */
export function countOf(/** @type {number} */ count, /** @type {string} */ noun) {
    return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rounds to a whole number, or to two significant digits below 10. */
export function roughly(/** @type {number} */ value) {
    return number(value >= 10 ? Math.round(value) : Number(value.toPrecision(2)));
}

/** Returns text such as "40 ms", "2.5 s", "3 min 20 s" or "2 d 4 h". */
export function duration(/** @type {number} */ seconds) {
    if (seconds <= 0) return "0 s";
    if (seconds < 0.9995) return `${roughly(seconds * 1000)} ms`;
    if (seconds < 59.5) return `${roughly(seconds)} s`;
    const pair = (/** @type {number} */ count, /** @type {number} */ ratio, large = "", small = "") =>
        `${number(Math.floor(count / ratio))} ${large}` + (count % ratio > 0 ? ` ${count % ratio} ${small}` : "");
    if (seconds < 3599.5) return pair(Math.round(seconds), 60, "min", "s");
    if (seconds < 86_370) return pair(Math.round(seconds / 60), 60, "h", "min");
    return pair(Math.round(seconds / 3600), 24, "d", "h");
}

/** Rounds an estimate or an age, which would flicker if it were exact. */
export function coarseDuration(/** @type {number} */ seconds) {
    return duration(seconds < 90 ? Math.max(Math.round(seconds), 1) : Math.round(seconds / 60) * 60);
}

/** Writes a size as the command line does, such as "512M". */
export function size(/** @type {number} */ bytes) {
    const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
    return roughly(bytes / 1024 ** power) + "BKMGT"[power];
}

export function needs(/** @type {Job["resources"]} */ { cpus, memory, time, mode, nodes, ranks, ...named }) {
    const isWhole = mode === "co" || nodes > 1;
    const parts = [
        isWhole ? countOf(nodes, "whole node") : countOf(cpus, "core"),
        memory > 0 && size(memory),
        ranks > 0 && `${countOf(ranks, "rank")} on each`,
        ...amounts(named),
        time > 0 && duration(time),
    ];
    return parts.filter(Boolean).join(", ");
}

/** The unit that suits so many tasks a second, and its length in seconds. */
export function rateUnit(/** @type {number} */ perSecond) {
    if (perSecond >= 1 || perSecond === 0) return { name: "s", seconds: 1 };
    return perSecond * 60 >= 1 ? { name: "min", seconds: 60 } : { name: "h", seconds: 3600 };
}

export function rate(/** @type {number} */ perSecond) {
    const unit = rateUnit(perSecond);
    return `${roughly(perSecond * unit.seconds)}/${unit.name}`;
}

export function timeOfDay(/** @type {number} */ time, withSeconds = false) {
    return (withSeconds ? fineClock : clock).format(time * 1000);
}

/** The date is left out if it is today's. */
export function dateAndTime(/** @type {number} */ time, withSeconds = false) {
    const isToday = new Date(time * 1000).toDateString() === new Date().toDateString();
    return (isToday ? "" : `${calendar.format(time * 1000)}, `) + timeOfDay(time, withSeconds);
}

/** Returns text such as "7 done, 2 running". */
export function counts(/** @type {Partial<Counts>} */ byState) {
    return STATES.flatMap(state => (byState[state] ? `${number(byState[state] ?? 0)} ${state}` : [])).join(", ");
}

/** Quotes a command for a shell. A script that is run by `sh -c` or `--shell` is shown as it is. */
export function command(/** @type {Bytes[]} */ words) {
    const quoted = (/** @type {string} */ word) =>
        /^[\w@%+=:,./{}-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    const texts = words.map(text);
    if (texts.slice(0, 3).join(" ") === "/bin/bash --norc -c" && texts[4] === "bash" && texts.length <= 6) {
        // This undoes what libhtcgrid/model/shell_script.cpp has made of {}.
        return texts[3].replace(/^export HTCGRID_VALUE="\$1"; shift; /, "").replace(/("?)\$\{HTCGRID_VALUE\}\1/g, "{}");
    }
    const isScript = texts.length === 3 && /^(\/bin\/)?sh$/.test(texts[0]) && texts[1] === "-c";
    return isScript ? texts[2] : texts.map(quoted).join(" ");
}

/** @type {Record<string, string>} */
const CAUSES = {
    could_not_start: "Could not start",
    time_limit: "Ran past its time limit",
    out_of_memory: "Out of memory",
    output: "Could not deliver its output",
    launcher_lost: "Lost its launcher",
    launcher_stopped: "Its launcher stopped",
    cancelled: "Cancelled",
    dependency: "A parent did not succeed",
    failure_limit: "Too many others failed",
};

/** @type {Record<number, string>} The signals that are numbered alike on every Linux. */
const SIGNALS = { 1: "HUP", 2: "INT", 4: "ILL", 6: "ABRT", 8: "FPE", 9: "KILL", 11: "SEGV", 13: "PIPE", 15: "TERM" };

export function cause(/** @type {Ending} */ { reason, exit_code, signal }) {
    if (reason === null) return "";
    if (reason === "exit") return `Exit status ${exit_code ?? 1}`;
    if (reason !== "signal") return CAUSES[reason] ?? reason;
    return `Killed by ${SIGNALS[signal ?? 0] ? `SIG${SIGNALS[signal ?? 0]}` : `signal ${signal}`}`;
}

/** Describes each named resource whose amount is above 0. GPUs are one of them. */
export function amounts(/** @type {Record<string, number>} */ named) {
    return Object.entries(named).filter(([, amount]) => amount > 0).map(([name, amount]) => {
        if (name !== "gpus") return `${amount} of ${name}`;
        return amount < 1 ? `${amount} of a GPU` : countOf(amount, "GPU");
    });
}
