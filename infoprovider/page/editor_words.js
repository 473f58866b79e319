// A program and its arguments as one text. Quotes mean what they do in a shell, and nothing else is special.

const WORD_PART = /'([^']*)('?)|"((?:[^"\\]|\\[^])*)("?)|\\([^]?)|(\s+)|([^'"\\\s]+)/g;

export function joinWords(/** @type {string[]} */ words) {
    return words.map(word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** A quote that is not closed runs to the end of the text, so that such a draft can still be saved. */
export function splitWords(/** @type {string} */ text) {
    /** @type {string[]} */
    const words = [];
    let startsWord = true;
    let hasOpenQuote = false;
    for (const [, single, singleEnd, double, doubleEnd, escaped, space, plain] of text.matchAll(WORD_PART)) {
        if (escaped === "\n") continue;
        if (space === undefined) {
            if (startsWord) words.push("");
            words[words.length - 1] += single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? plain;
        }
        startsWord = space !== undefined;
        hasOpenQuote ||= singleEnd === "" || doubleEnd === "";
    }
    return { words, hasOpenQuote };
}
