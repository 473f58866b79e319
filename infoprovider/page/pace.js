// How fast jobs go, and so how long they have left.

/** The rate is that of the last minute, or of as far back as it takes to see a few dozen tasks end. */
const WINDOW_SECONDS = 60;
const LEAST_SIGHTINGS = 30;

/** @type {Map<number, { at: number, ended: number }[]>} For each job, when its count has changed. */
const sightings = new Map();

export function endedIn(/** @type {Counts} */ counts) {
    return counts.done + counts.failed + counts.cancelled;
}

export function totalOf(/** @type {Counts} */ counts) {
    return endedIn(counts) + counts.running + counts.ready + counts.waiting + counts.held;
}

/**
 * Notes where the job stands. Null if there is nothing to go by.
 * @param {Job} job
 * @param {number} now
 */
export function paceOf(job, now) {
    if (job.ended !== null) sightings.set(job.id, []); // After a retry, its first start says nothing.
    if (job.ended !== null || job.started === null) return null;
    const ended = endedIn(job.counts);
    let seen = sightings.get(job.id) ?? [{ at: job.started, ended: 0 }];
    if (seen.length === 0 || ended < seen[seen.length - 1].ended) seen = [{ at: now, ended }];
    if (ended > seen[seen.length - 1].ended) seen.push({ at: now, ended });
    while (seen.length > LEAST_SIGHTINGS && now - seen[0].at > WINDOW_SECONDS) seen.shift();
    sightings.set(job.id, seen);
    const rate = (ended - seen[0].ended) / (now - seen[0].at);
    const moves = job.counts.running + job.counts.ready > 0;
    return moves && rate > 0 ? { rate, secondsLeft: (totalOf(job.counts) - ended) / rate } : null;
}
