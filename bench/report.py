"""Results as one Markdown table and one chart."""

from dataclasses import dataclass
from pathlib import Path

from .timing import format_seconds

HEADER = """\
| Work | Foothill | Against | Its time | Ratio | Target | Result |
|---|--:|---|--:|--:|---|---|"""


@dataclass(frozen=True)
class Result:
    label: str
    seconds: float
    other: str
    other_seconds: float
    target: float | None
    speedup: bool = False  # the ratio is the other's time over Foothill's, not the reverse

    @property
    def ratio(self) -> float:
        slowdown = self.seconds / self.other_seconds
        return 1 / slowdown if self.speedup else slowdown

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.ratio < self.target if self.speedup else self.ratio > self.target


def heading(title: str) -> str:
    return f"| **{title}** |" + " |" * 6


def row(result: Result) -> str:
    ours, theirs = format_seconds(result.seconds), format_seconds(result.other_seconds)
    target, verdict = "", ""
    if result.target is not None:
        target = f"{'at least' if result.speedup else 'at most'} {result.target:g}"
        verdict = "**missed**" if result.missed else "met"
    cells = result.label, ours, result.other, theirs, f"{result.ratio:#.3g}", target, verdict
    return f"| {' | '.join(cells)} |"


def draw(sections: dict[str, list[Result]], title: str, path: Path) -> None:
    """A panel for each section, with a bar for each ratio and a line where the times are equal."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "foothill"})
    heights = [len(results) + 0.5 for results in sections.values()]
    figure = Figure((9, 0.2 * sum(heights) + 0.5 * len(heights) + 0.4), layout="constrained")
    figure.suptitle(f"{title} The line marks equal times.")
    panels = figure.subplots(len(sections), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (name, results) in zip(panels, sections.items(), strict=True):
        places = range(len(results))
        bars = axes.barh(places, [result.ratio for result in results], 0.7, color="#0072b2")
        axes.bar_label(bars, fmt="%.3g", padding=4)
        axes.axvline(1, color="gray", linewidth=0.8, zorder=0)
        axes.set_yticks(places, [result.label for result in results])
        better = "longer" if results[0].speedup else "shorter"
        axes.set_title(f"{name.replace('`', '')} ({better} is better)", loc="left", fontsize=9)
        axes.margins(x=0.1)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
