"""A picture of where the errors lie."""

import io
import textwrap

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from foothill._dumps.compare import Difference
from foothill._dumps.stored import Array
from foothill._dumps.verdict import Verdict

_CELLS = 200  # along each side of a panel, so that a lone error stays visible
_MOST_PANELS = 8


def _coarse(difference: Difference, height: int, width: int) -> tuple[Array, float]:
    """The worst distance in each cell, and the largest of all that is finite."""
    cells, top = np.zeros((min(height, _CELLS), min(width, _CELLS))), 2.0
    for each in difference.mismatches():
        rows, columns = np.divmod(each.at, width)
        at = rows * len(cells) // height * cells.shape[1] + columns * cells.shape[1] // width
        distances = np.abs(each.errors)
        np.maximum.at(cells.reshape(-1), at, distances)
        top = distances.max(initial=top, where=np.isfinite(distances))
    return cells, top


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, 85) for line in lines)


def draw(op: str, verdict: Verdict) -> bytes:
    """A PNG under the verdict, with a panel for each output, failures first."""
    shown = sorted((each for each in verdict.differences if each.want.size), key=lambda d: d.passes)
    shown = shown[:_MOST_PANELS]
    heights = [3.2 if each.want.size > each.want.shape[-1] else 1.0 for each in shown] or [1.0]
    causes = [f"Likely cause: {cause}" for cause in verdict.likely_causes[:2]]
    png = io.BytesIO()
    with style.context("default"):  # The user's own may ask for TeX.
        figure = Figure(figsize=(9, 1 + sum(heights) + 0.7 * len(heights)), layout="constrained")
        colour = "darkgreen" if verdict.passes else "firebrick"
        figure.suptitle(_wrapped([f"{verdict} ({op})", *causes]), color=colour, parse_math=False)
        figure.supxlabel("Grey is equal, and black is a NaN or an infinity.", fontsize=9)
        grid = figure.add_gridspec(len(heights), height_ratios=heights)
        for i, each in enumerate(shown):
            image = _draw_panel(figure.add_subplot(grid[i]), each, verdict.locations)
            figure.colorbar(image, extend="max", label=f"{each.unit}s", aspect=6 * heights[i])
        figure.savefig(png, format="png", dpi=100)
    return png.getvalue()


def _draw_panel(axes: Axes, each: Difference, locations: dict[str, list[str]]) -> AxesImage:
    """The last axis runs across, and the others down."""
    height, width = each.want.size // each.want.shape[-1], each.want.shape[-1]
    outcome = "passes" if each.passes else "fails"
    counts = f"{each.name} {outcome}: {each.tally.differing} of {each.compared} differ"
    title = _wrapped([counts, *locations.get(each.name, [])[:2]])
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlabel="column" if height > 1 else "element", ylabel="row")
    axes.yaxis.set_visible(height > 1)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    cells, top = _coarse(each, height, width)
    return axes.imshow(
        np.ma.masked_equal(cells.clip(max=2 * top), 0),
        cmap=colormaps["plasma_r"].with_extremes(bad="#eeeeee", over="black"),
        norm=LogNorm(1, top),
        extent=(-0.5, width - 0.5, height - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
