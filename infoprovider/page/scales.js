// Round numbers of seconds, for axes and histograms.

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86_400;

const ROUND_TIMES = [
    ...[0.0001, 0.001, 0.01, 0.1].flatMap(unit => [unit, 2 * unit, 5 * unit]),
    ...[1, MINUTE].flatMap(unit => [1, 2, 5, 10, 15, 30].map(count => count * unit)),
    ...[1, 2, 3, 6, 12].map(count => count * HOUR),
    ...[1, 2, 5, 10, 30, 100, 365, 3650].map(count => count * DAY),
];

function roundTimeAbove(/** @type {number} */ seconds) {
    return ROUND_TIMES.find(time => time >= seconds) ?? seconds;
}

/**
 * Returns at most `most` round times of day, in the browser's zone.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function clockTicks(from, to, most) {
    const step = roundTimeAbove(Math.max((to - from) / most, MINUTE));
    const zone = new Date(to * 1000).getTimezoneOffset() * MINUTE;
    const ticks = [];
    for (let tick = Math.ceil((from - zone) / step) * step + zone; tick <= to; tick += step) ticks.push(tick);
    return ticks;
}

/** The bins are of equal width, unless a few long tasks would then crowd all the others into one. */
function binEdges(/** @type {number[]} */ sorted) {
    const [least, most] = [sorted[0], sorted[sorted.length - 1]];
    const width = roundTimeAbove(Math.max((most - least) / 30, most / 40));
    if (quantile(sorted, 0.75) - least < 2 * width && most > 10 * quantile(sorted, 0.5)) {
        const edges = [0, ...ROUND_TIMES];
        const first = edges.filter(edge => edge <= least).length - 1;
        return [...edges.slice(first).filter(edge => edge <= most), roundTimeAbove(most * 1.000001)];
    }
    const first = Math.max(Math.floor(least / width) - 1, 0);
    return Array.from({ length: Math.floor(most / width) + 3 - first }, (_, step) => (first + step) * width);
}

/** There is one more edge than there are counts. */
export function histogram(/** @type {number[]} */ sorted) {
    const edges = binEdges(sorted);
    const counts = edges.slice(1).map((end, bin) => sorted.filter(time => time >= edges[bin] && time < end).length);
    return { edges, counts };
}

export function quantile(/** @type {number[]} */ sorted, /** @type {number} */ fraction) {
    return sorted[Math.max(Math.ceil(fraction * sorted.length) - 1, 0)];
}
