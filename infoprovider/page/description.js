// Turns the submit form into a job description. Values are written as on the command line.

/** An invalid value in one field of the form. */
export class FieldError extends Error {
    /** @param {string} field @param {string} message */
    constructor(field, message) {
        super(message);
        this.field = field;
    }
}

/** @type {Record<string, number>} */
const SECONDS = { ms: 0.001, s: 1, sec: 1, m: 60, min: 60, h: 3600, d: 86_400 };

/** Parses "90s", "1h30m", "01:30:00" or "2-12:00:00". */
export function parseDuration(/** @type {string} */ typed) {
    const words = typed.toLowerCase().replaceAll(" ", "");
    const clock = words.match(/^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/);
    if (clock) return [86_400, 3600, 60, 1].reduce((sum, unit, at) => sum + unit * Number(clock[at + 1] ?? 0), 0);
    const term = /(\d*\.?\d+)(ms|min|sec|[smhd])/g;
    if (words.replace(term, "") !== "") throw new FieldError("time", "Give a time with its unit, such as 90s, 1h30m or 01:30:00.");
    return [...words.matchAll(term)].reduce((sum, [, count, unit]) => sum + Number(count) * SECONDS[unit], 0);
}

/** Parses "512M" or "1.5GiB". */
export function parseSize(/** @type {string} */ typed) {
    if (typed === "") return 0;
    const [, count, unit] = typed.toUpperCase().match(/^(\d*\.?\d+) *(?:([KMGTP])(?:I?B)?|B)$/) ?? [];
    if (!count) throw new FieldError("memory", "Give a size with its unit, such as 512M or 4G.");
    return Math.round(Number(count) * 1024 ** "BKMGTP".indexOf(unit ?? "B"));
}

/** Parses indices such as "1-100,200-300:10%8". A space between two indices stands for a comma. */
function parseArray(/** @type {string} */ typed) {
    const [, ranges, most] = typed.trim().match(/^(.*?) *(?:% *(\d+))?$/) ?? [];
    const array = ranges.replace(/ *([-:]) */g, "$1").split(/ *, *| +/).map(range => {
        const [, first, last, step] = range.match(/^(\d+)(?:-(\d+)(?::(\d+))?)?$/) ?? [];
        if (!first) throw new FieldError("array", "Give indices such as 1-100, or 0-90:10,200 for every tenth and one more.");
        return { first: Number(first), last: Number(last ?? first), step: Number(step ?? 1) };
    });
    return { array, max_running: most ? Number(most) : null };
}

/** @param {Record<string, string>} form */
function tasksOf(form) {
    if (form.tasks === "array") return parseArray(form.array);
    if (form.tasks !== "lines") return {};
    const lines = form.lines.split(/\r?\n/).filter(line => line.trim() !== "");
    if (lines.length === 0) throw new FieldError("lines", "Give at least one line.");
    return { lines };
}

/** Throws a FieldError. Checks that need the gateway are left to it. */
export function describeJob(/** @type {Record<string, string>} */ form) {
    const script = form.command.replaceAll("\r\n", "\n").trim();
    if (script === "") throw new FieldError("command", "Give a command to run.");
    const directory = form.directory.trim();
    if (/^[^/]/.test(directory)) throw new FieldError("directory", "Give the whole path, beginning with /.");
    return {
        shell: script,
        ...tasksOf(form),
        name: form.name.trim() || script.split(/\s/)[0].replace(/.*\/(?=.)/, "").slice(0, 60),
        site: form.site,
        project: form.project.trim(),
        directory,
        retries: Number(form.retries || 0),
        resources: {
            cpus: Number(form.cpus || 1),
            gpus: Number(form.gpus || 0),
            memory: parseSize(form.memory.trim()),
            time: parseDuration(form.time),
        },
    };
}
