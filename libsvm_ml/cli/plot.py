"""The map of a search over C and gamma."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from .._api import Tuning, is_chosen
from .._io import replacing
from .._selection import measure_named

try:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
except ImportError:
    raise ImportError("--plot needs matplotlib: the `plot` extra") from None


def check_format(path: str) -> None:
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{path}: the plot's name must end in .png, .pdf or .svg")


def draw_search(result: Tuning, path: str) -> None:
    """The points tried under the chosen scaling. Brighter is better; a frame marks the choice."""
    scale = result.params["scale"]
    points = [point for point in result.table if point["scale"] == scale]
    points = [point for point in points if point["rows"] == points[-1]["rows"]]
    costs, gammas = (sorted({point[name] for point in points}) for name in ("C", "gamma"))
    strategies = list(dict.fromkeys(point["strategy"] for point in points))
    scores = [point["score"] for point in points]
    is_loss = getattr(measure_named(result.metric), "is_loss", False)
    colours = ScalarMappable(Normalize(min(scores), max(scores)), "viridis" + "_r" * is_loss)

    size = max(5.5, 2 + len(strategies) * (0.4 + 0.8 * len(costs))), 2 + 0.5 * len(gammas)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    figure.suptitle(f"Cross-validated {result.metric}, scaling: {scale or 'none'}")
    panels = figure.subplots(1, len(strategies), sharey=True, squeeze=False)[0]
    for axes, strategy in zip(panels, strategies, strict=True):
        axes.set(title=strategy, xlabel="C", xlim=(0, len(costs)), ylim=(0, len(gammas)))
        axes.set_xticks(np.arange(len(costs)) + 0.5, [f"{cost:g}" for cost in costs])
    names = [f"{gamma:g}" if gamma else "none" for gamma in gammas]
    panels[0].set_yticks(np.arange(len(gammas)) + 0.5, names)
    panels[0].set_ylabel("gamma")
    for point in points:
        axes = panels[strategies.index(point["strategy"])]
        x, y = costs.index(point["C"]), gammas.index(point["gamma"])
        fill = colours.to_rgba(point["score"])
        axes.add_patch(Rectangle((x, y), 1, 1, facecolor=fill))
        ink = "black" if fill[1] > 0.6 else "white"
        axes.text(x + 0.5, y + 0.5, f"{point['score']:.3f}", ha="center", va="center", color=ink)
        if is_chosen(point, result):
            frame = Rectangle((x, y), 1, 1, fill=False, edgecolor="red", linewidth=2.5, zorder=3)
            axes.add_patch(frame).set_clip_on(False)
    figure.colorbar(colours, ax=panels)
    with replacing(path) as stream:
        figure.savefig(stream.buffer, format=Path(path).suffix[1:].lower())
