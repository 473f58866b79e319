"""The result of a measurement, as a line of text and as a bar of the chart."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from commands import output_of


@dataclass
class Figure:
    title: str
    values: Sequence[float]  # One for each round.
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f"at least {self.at_least:g}"
        return "" if self.at_most is None else f"at most {self.at_most:g}"

    def against_target(self, value: float) -> float:
        """Scales the value so that 1 is the target, and greater is better."""
        return value / self.at_least if self.at_least else (self.at_most or value) / value

    def __str__(self) -> str:
        spread = f" ({min(self.values):.3g} to {max(self.values):.3g})" if len(self.values) > 1 else ""
        result = "met" if self.against_target(self.median) >= 1 else "MISSED"
        remarks = [f"{self.target}: {result}" if self.target else "", self.detail]
        return "; ".join([f"{self.title}: {self.median:.3g}{spread}", *filter(None, remarks)])


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Divides the results round by round."""
    return [one / other for one, other in zip(ours, theirs, strict=True)]


def bars(rows: Sequence[tuple[str, float, bool, str]]) -> str:
    """Returns gnuplot commands. Each row has a title, a length, whether it stands out, and a label."""
    lines = [
        f'{-n} "{title}" {length} {0x2166AC if stands_out else 0xBBBBBB} "{label}"\n'
        for n, (title, length, stands_out, label) in enumerate(rows)
    ]
    return f"""
$bars << END
{"".join(lines)}END
set yrange [{0.4 - len(rows)}:0.6]
plot $bars using ($3 / 2):1:($3 / 2):(0.35):4:ytic(2) with boxxy fill solid noborder lc rgb variable, \\
     $bars using 3:1:5 with labels left offset 0.5, 0
"""


def draw(rates: Sequence[Figure], targets: Sequence[Figure], file: Path) -> None:
    """Draws rates as fractions of spawn_ceiling above, and the other figures against their targets below."""
    upper, lower = (len(panel) + 3 if panel else 0 for panel in (rates, targets))
    script = f"""
set terminal svg size 860, {24 * (upper + lower)} font "sans-serif,13" background "white" noenhanced
set output "{file}"
set multiplot; unset key; set border 2; set ytics scale 0; unset xtics; set lmargin 34
"""
    if rates:
        script += f"""set origin 0, {lower / (upper + lower)}; set size 1, {upper / (upper + lower)}
set title "/bin/true on two slots, as a share of bare posix_spawn"; set xrange [0:1]"""
        script += bars([(it.title, it.median, it.title == "htcgrid", f"{it.median:.2f}") for it in rates])
    if targets:
        script += f"""set origin 0, 0; set size 1, {lower / (upper + lower)}; set xrange [0:3]
set title "The line is each one's target; longer is better, and cut at twice"
set arrow from 1, graph 0 to 1, graph 1 nohead front"""
        lengths = [min(it.against_target(it.median), 2) for it in targets]
        labels = [f"{it.median:.3g} ({it.target})" for it in targets]
        script += bars([(it.title, x, x >= 1, label) for it, x, label in zip(targets, lengths, labels)])
    output_of("gnuplot", stdin=script + "unset multiplot\n")
