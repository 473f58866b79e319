// Texts that may be too large to read at once, such as a task's output. They are read in pieces.

/**
 * @typedef {object} LongText
 * @property {number} size In bytes.
 * @property {(offset: number) => Promise<Blob>} readPiece Returns some of the bytes from that offset on.
 */

/** @typedef {{ line: number, offset: number, text: string }} Match */

const LINE_END = 10;
/** A longer line is searched in parts, which overlap by the second number. */
const LONGEST_LINE = 4 * 2 ** 20;
const OVERLAP = 1024;
/** A match is shown with this many characters on each side. */
const CONTEXT = 100;

/** @param {LongText} text @param {number} from @param {number} to */
export async function* piecesOf(text, from = 0, to = text.size) {
    for (let offset = from; offset < to; ) {
        const piece = (await text.readPiece(offset)).slice(0, to - offset);
        if (piece.size === 0) return; // A file has become shorter.
        offset += piece.size;
        yield piece;
    }
}

/** @param {LongText} text @param {number} [from] @param {number} [to] */
export async function readBytes(text, from, to) {
    const pieces = [];
    for await (const piece of piecesOf(text, from, to)) pieces.push(piece);
    return new Blob(pieces);
}

/**
 * Reads a part of the text. A character that lies across an end belongs to the part in which it begins.
 * @param {LongText} text @param {number} from @param {number} to
 */
export async function readPart(text, from, to) {
    const bytes = new Uint8Array(await (await readBytes(text, from, Math.min(to + 3, text.size))).arrayBuffer());
    function startOfCharacter(/** @type {number} */ position) {
        let at = position;
        while (at < position + 3 && (bytes[at] & 0xc0) === 0x80) at += 1;
        return at;
    }
    return new TextDecoder().decode(bytes.subarray(from === 0 ? 0 : startOfCharacter(0), startOfCharacter(to - from)));
}

/**
 * Yields the lines of each piece, with their numbers and offsets.
 * @param {LongText} text
 */
async function* linesOf(text) {
    let rest = new Uint8Array();
    let [number, offset] = [1, 0];
    for await (const piece of piecesOf(text)) {
        const bytes = new Uint8Array(await new Blob([rest, piece]).arrayBuffer());
        const lines = [];
        let start = 0;
        for (let end; (end = bytes.indexOf(LINE_END, start)) >= 0; start = end + 1)
            lines.push({ number: number++, offset: offset + start, bytes: bytes.subarray(start, end) });
        if (bytes.length - start > LONGEST_LINE) {
            lines.push({ number, offset: offset + start, bytes: bytes.subarray(start) });
            start = bytes.length - OVERLAP;
        }
        [rest, offset] = [bytes.subarray(start), offset + start];
        yield lines;
    }
    yield [{ number, offset, bytes: rest }];
}

/**
 * Yields the lines that have the words, in any letter case.
 * @param {LongText} text @param {string} words @returns {AsyncGenerator<Match>}
 */
export async function* matchesIn(text, words) {
    const [decoder, encoder, wanted] = [new TextDecoder(), new TextEncoder(), words.toLowerCase()];
    for await (const lines of linesOf(text)) {
        for (const { number, offset, bytes } of lines) {
            const line = decoder.decode(bytes);
            const at = line.toLowerCase().indexOf(wanted);
            if (at < 0) continue;
            const start = Math.max(at - CONTEXT, 0);
            const skipped = Math.min(encoder.encode(line.slice(0, start)).length, bytes.length);
            yield { line: number, offset: offset + skipped, text: line.slice(start, at + words.length + CONTEXT) };
        }
    }
}
