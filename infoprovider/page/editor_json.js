// Reads the text of a --tasks file, by the rules of cli/submission/task_json.cpp. JSON.parse is not enough for
// that, because it names no line, accepts a field that is given twice, and rounds large numbers.

/** The same limit as the gateway has for a request. */
const MAX_DEPTH = 16;
const TOKEN = /"(?:[^"\\\n]|\\.)*"|[\w.+-]+|[^ \t\r\n]/g;

/** A reason why a file cannot be opened. */
export class FileError extends Error {
    /** @param {number | null} line @param {string} message */
    constructor(line, message) {
        super(message);
        this.line = line;
    }
}

/** @typedef {{ task: any, line: number, comments: string[] }} WrittenTask */

/** Reads JSON values from some lines of a file. */
class JsonReader {
    /** @param {string[]} lines @param {number} firstLine */
    constructor(lines, firstLine) {
        this.tokens = lines.flatMap((line, at) => (line.match(TOKEN) ?? []).map(text => ({ text, line: firstLine + at })));
        this.position = 0;
    }

    get next() {
        return this.tokens[this.position]?.text;
    }

    get line() {
        return this.tokens[Math.min(this.position, this.tokens.length - 1)].line;
    }

    syntaxError() {
        const isClosing = this.next === "}" || this.next === "]";
        const followsComma = this.tokens[this.position - 1]?.text === ",";
        const endsWithComma = this.next === "," && this.position === this.tokens.length - 1;
        const place = this.next === undefined ? "at its end" : `at ${this.next.slice(0, 30)}`;
        const remedy = (isClosing && followsComma) || endsWithComma
            ? "Remove the last comma."
            : 'Write each task on one line, as in {"command": ["echo", "hello"]}.';
        return new FileError(this.line, `It is not valid JSON ${place}. ${remedy}`);
    }

    skip(/** @type {string} */ text) {
        const isNext = this.next === text;
        if (isNext) this.position += 1;
        return isNext;
    }

    expect(/** @type {string} */ text) {
        if (!this.skip(text)) throw this.syntaxError();
    }

    expectEnd() {
        if (this.next !== undefined) throw this.syntaxError();
    }

    /** @template T @param {string} opening @param {string} closing @param {() => T} readItem */
    readItems(opening, closing, readItem) {
        this.expect(opening);
        if (this.skip(closing)) return [];
        const items = [readItem()];
        while (this.skip(",")) items.push(readItem());
        this.expect(closing);
        return items;
    }

    /** @param {string[]} path The fields of the task that lead to the value. @returns {any} */
    readValue(path) {
        if (path.length > MAX_DEPTH) throw new FileError(this.line, `It is nested deeper than the limit of ${MAX_DEPTH}.`);
        if (this.next === "[") return this.readItems("[", "]", () => this.readValue([...path, ""]));
        return this.next === "{" ? this.readObject(path) : this.readScalar(path);
    }

    readObject(/** @type {string[]} */ path) {
        const names = new Set();
        return Object.fromEntries(this.readItems("{", "}", () => {
            if (!this.next?.startsWith('"')) throw this.syntaxError();
            const name = this.readScalar(path);
            if (names.has(name)) throw new FileError(this.line, `The field '${name}' is given twice.`);
            names.add(name);
            this.expect(":");
            return [name, this.readValue([...path, name])];
        }));
    }

    readScalar(/** @type {string[]} */ path) {
        let value;
        try {
            value = JSON.parse(this.next);
        } catch {
            throw this.syntaxError();
        }
        if (typeof value === "number") {
            if (Math.abs(value) > Number.MAX_SAFE_INTEGER)
                throw new FileError(this.line, `The number ${this.next} is too large for the page to keep its digits.`);
            if (["command", "environment"].includes(path[0]) && /[.e]/i.test(this.next))
                throw new FileError(this.line, `In '${path[0]}', put the number ${this.next} in quotes, so that it keeps its digits.`);
        }
        this.position += 1;
        return value;
    }
}

function isComment(/** @type {string} */ line) {
    return line.trimStart().startsWith("#");
}

function encodingOf(/** @type {Uint8Array} */ bytes) {
    if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
    return bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : "utf-8";
}

/** Accepts the encodings and line ends that libhtcgrid/base/encoding.cpp does. */
function linesOf(/** @type {Uint8Array} */ bytes) {
    const encoding = encodingOf(bytes);
    const text = new TextDecoder(encoding).decode(bytes);
    const lines = text.split(text.includes("\n") ? "\n" : "\r").map(line => line.replace(/^\ufeff+|\r+$/g, ""));
    try {
        new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
        // The command line accepts any bytes in a comment.
        const damaged = lines.findIndex(line => line.includes("\ufffd") && !isComment(line));
        if (damaged >= 0) throw new FileError(damaged + 1, "It is not UTF-8 text. Save the file as UTF-8.");
    }
    return lines;
}

/** @returns {{ tasks: WrittenTask[], comments: string[] }} The comments are those after the last task. */
export function readWrittenTasks(/** @type {Uint8Array} */ bytes) {
    const lines = linesOf(bytes);
    if (lines.join("").trimStart().startsWith("[")) {
        const reader = new JsonReader(lines, 1);
        const tasks = reader.readItems("[", "]", () => ({ line: reader.line, task: reader.readValue([]), comments: [] }));
        reader.expectEnd();
        return { tasks, comments: [] };
    }
    const tasks = [];
    let comments = [];
    for (const [at, line] of lines.entries()) {
        if (isComment(line)) {
            comments.push(line);
        } else if (line.trim() !== "") {
            const reader = new JsonReader([line], at + 1);
            tasks.push({ line: at + 1, task: reader.readValue([]), comments });
            reader.expectEnd();
            comments = [];
        }
    }
    return { tasks, comments };
}
