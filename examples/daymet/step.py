#!/usr/bin/env python3
"""One step for one tile. Usage: step.py TILE STEP [PARENT...]

It reads PARENT.json, adds what it works out, and writes STEP.json. The weather is made up, and the method is a toy
of Daymet's: stations' readings are spread over a grid by distance, and corrected for height.
"""

import json
import math
import random
import sys
from collections.abc import Callable
from typing import Any

SIDE, STATIONS, DAYS = 6, 8, 10
CELLS = [(x, y) for x in range(SIDE) for y in range(SIDE)]
Facts = dict[str, Any]


def mean(values: list[float]) -> float:
    return math.fsum(values) / len(values)


def height(tile: int, x: float, y: float) -> float:
    return 800 + 500 * math.sin(tile + x / 2) * math.cos(y / 3)


def stations(facts: Facts, _: str) -> Facts:
    dice = random.Random(facts["tile"])

    def station() -> Facts:
        x, y = SIDE * dice.random(), SIDE * dice.random()
        low = [12 - 0.0065 * height(facts["tile"], x, y) + 4 * dice.random() for _ in range(DAYS)]
        high = [value + 6 + 6 * dice.random() for value in low]
        rain = [max(0.0, 20 * dice.random() - 12) for _ in range(DAYS)]
        return {"x": x, "y": y, "tmin": low, "tmax": high, "prcp": rain}

    return {"stations": [station() for _ in range(STATIONS)]}


def terrain(facts: Facts, _: str) -> Facts:
    return {
        "cell_heights": [height(facts["tile"], x, y) for x, y in CELLS],
        "station_heights": [height(facts["tile"], one["x"], one["y"]) for one in facts["stations"]],
    }


def weights(facts: Facts, _: str) -> Facts:
    places = [(one["x"], one["y"]) for one in facts["stations"]]
    rows = [[math.exp(-math.dist(cell, place) ** 2 / 8) for place in places] for cell in CELLS]
    return {"weights": [[weight / math.fsum(row) for weight in row] for row in rows]}


def select(facts: Facts, variable: str) -> Facts:
    return {f"{variable}_readings": [one[variable] for one in facts["stations"]]}


def screen(facts: Facts, variable: str) -> Facts:
    """Each station's mean, without its highest and lowest reading."""
    return {f"{variable}_means": [mean(sorted(days)[1:-1]) for days in facts[f"{variable}_readings"]]}


def lapse(facts: Facts, variable: str) -> Facts:
    """The change for each metre of height, by least squares."""
    rises = [metres - mean(facts["station_heights"]) for metres in facts["station_heights"]]
    products = [rise * value for rise, value in zip(rises, facts[f"{variable}_means"])]
    return {f"{variable}_lapse": mean(products) / mean([rise * rise for rise in rises])}


def interpolate(facts: Facts, variable: str) -> Facts:
    known = list(zip(facts[f"{variable}_means"], facts["station_heights"]))
    rate = facts[f"{variable}_lapse"]
    grid = [
        math.fsum(weight * (value + rate * (here - there)) for weight, (value, there) in zip(row, known))
        for row, here in zip(facts["weights"], facts["cell_heights"])
    ]
    return {f"{variable}_raw": grid}


def smooth(facts: Facts, variable: str) -> Facts:
    raw = list(zip(CELLS, facts[f"{variable}_raw"]))
    return {
        variable: [mean([value for other, value in raw if math.dist(cell, other) <= 1]) for cell in CELLS]
    }


def combine(facts: Facts, _: str) -> Facts:
    return {"tmean": [(high + low) / 2 for high, low in zip(facts["tmax"], facts["tmin"])]}


def derive(facts: Facts, _: str) -> Facts:
    """Vapour pressure in pascals, with the night's low as the dew point."""
    return {"vp": [610.8 * math.exp(17.27 * low / (low + 237.3)) for low in facts["tmin"]]}


def summary(facts: Facts, _: str) -> Facts:
    return {name: round(mean(facts[name]), 6) for name in ("tmax", "tmin", "tmean", "prcp", "vp")}


STEPS: dict[str, Callable[[Facts, str], Facts]] = {
    step.__name__: step
    for step in (
        stations,
        terrain,
        weights,
        select,
        screen,
        lapse,
        interpolate,
        smooth,
        combine,
        derive,
        summary,
    )
}


def main(tile: str, step: str, *parents: str) -> None:
    facts: Facts = {"tile": int(tile)}
    for parent in parents:
        with open(f"{parent}.json") as file:
            facts.update(json.load(file))
    name, _, variable = step.partition("_")
    found = STEPS[name](facts, variable)
    kept = {"tile": facts["tile"]} if name == "summary" else facts
    with open(f"{step}.json", "w") as file:
        print(json.dumps({**kept, **found}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
