// Chart.js, in the page's colours.

import { create, h } from "./dom.js";

/** A colour from theme.css, looked up at each drawing so that it follows light and dark. */
export function colour(/** @type {string} */ name, opacity = "") {
    return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + opacity;
}

/**
 * @param {import("./refresh.js").View} view
 * @param {object} options
 * @param {string} options.type
 * @param {object[]} options.datasets
 * @param {object} options.x More options for that axis.
 * @param {(value: number) => string} options.xTick
 * @param {(point: any) => string} options.tipTitle
 * @param {(point: any) => string} options.tipLine
 */
export function makeChart(view, { type, datasets, x, xTick, tipTitle, tipLine }) {
    const canvas = create(h("canvas", { role: "img" }));
    const element = create(h("div.chart", {}, canvas));
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const ticks = { color: colour("muted"), font: { size: 11 }, maxRotation: 0, padding: 6 };
    const grid = { color: colour("line"), drawBorder: false, drawTicks: false };
    const chart = new Chart(canvas, {
        type,
        data: { datasets },
        options: {
            animation: false,
            locale: "en",
            maintainAspectRatio: false,
            interaction: { mode: "index", intersect: false },
            elements: { point: { radius: 0, hoverRadius: 3 } },
            scales: {
                x: { type: "linear", grid: { ...grid, display: false }, ticks: { ...ticks, callback: xTick }, ...x },
                y: { beginAtZero: true, suggestedMax: 1, grid, ticks: { ...ticks, maxTicksLimit: 5, precision: 0 } },
            },
            plugins: {
                legend: { display: false },
                tooltip: {
                    displayColors: false,
                    callbacks: { title: (/** @type {any[]} */ [point]) => tipTitle(point), label: tipLine },
                },
            },
        },
    });
    const { signal } = view;
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.update(), { signal });
    signal.addEventListener("abort", () => chart.destroy());

    /**
     * @param {{ x: number, y: number }[][]} series One for each dataset.
     * @param {[number, number]} range The range of the x axis.
     * @param {string} description The text that a screen reader speaks.
     */
    function draw(series, [min, max], description) {
        if (signal.aborted) return;
        series.forEach((points, position) => (chart.data.datasets[position].data = points));
        Object.assign(chart.options.scales.x, { min, max });
        canvas.setAttribute("aria-label", description);
        chart.update();
    }
    return { element, draw };
}
