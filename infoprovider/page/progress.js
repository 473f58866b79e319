// Estimates how fast each job's tasks end, and so how long the job has left.

/** The rate is that of the last minute, or of as far back as it takes to see a few dozen tasks end. */
const WINDOW_SECONDS = 60;
const MIN_SAMPLES = 30;

/** @type {Map<number, { at: number, ended: number }[]>} For each job, when its count has changed. */
const samplesByJob = new Map();

export function endedIn(/** @type {Counts} */ counts) {
    return counts.done + counts.failed + counts.cancelled;
}

export function totalOf(/** @type {Counts} */ counts) {
    return endedIn(counts) + counts.running + counts.ready + counts.waiting + counts.held;
}

/**
 * Records the job's progress, and returns its rate and time left, or null if they cannot be estimated.
 * @param {Job} job
 * @param {number} now
 */
export function estimateProgress(job, now) {
    if (job.ended !== null) samplesByJob.set(job.id, []); // After a retry, its first start says nothing.
    if (job.ended !== null || job.started === null) return null;
    const ended = endedIn(job.counts);
    let samples = samplesByJob.get(job.id) ?? [{ at: job.started, ended: 0 }];
    if (samples.length === 0 || ended < samples[samples.length - 1].ended) samples = [{ at: now, ended }];
    if (ended > samples[samples.length - 1].ended) samples.push({ at: now, ended });
    while (samples.length > MIN_SAMPLES && now - samples[0].at > WINDOW_SECONDS) samples.shift();
    samplesByJob.set(job.id, samples);
    const rate = (ended - samples[0].ended) / (now - samples[0].at);
    const isActive = job.counts.running + job.counts.ready > 0;
    return isActive && rate > 0 ? { rate, secondsLeft: (totalOf(job.counts) - ended) / rate } : null;
}
