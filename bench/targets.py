"""Measures speed and scale against their targets, and draws a chart."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import data
import scale
import speed
import sweeps
import users
from figures import Figure, draw

MEASURES: dict[str, Callable[[], Iterator[Figure]]] = {
    "rate": speed.task_rate,
    "dispatch": speed.dispatch_rate,
    "users": users.many_users,
    "latency": speed.latency,
    "chain": speed.chain,
    "files": data.files,
    "farm": data.farm,
    "output": data.output,
    "kinds": data.kinds,
    "requests": data.many_requests,
    "stall": data.stall,
    "calls": sweeps.calls,
    "table": sweeps.table,
    "submissions": speed.submissions,
    "real-slots": scale.real_slots,
    "many-slots": scale.many_slots,
    "million-slots": scale.million_slots,
    "backlog": scale.backlog,
    "soak": scale.soak,
    "snapshot": scale.old_snapshot,
    "idle": scale.idle,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "measures", nargs="*", help=f"some of: {', '.join(MEASURES)}; by default all but million-slots"
    )
    parser.add_argument(
        "--chart", type=Path, default="build/bench.svg", help="where to draw it (%(default)s)"
    )
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}")
    figures = []
    for name in options.measures or [name for name in MEASURES if name != "million-slots"]:
        for figure in MEASURES[name]():
            print(figure, flush=True)
            figures.append(figure)
    rates = sorted((figure for figure in figures if not figure.target), key=lambda figure: -figure.median)
    if figures:
        draw(rates, [figure for figure in figures if figure.target], options.chart)
        print("The chart is", options.chart)


if __name__ == "__main__":
    main()
