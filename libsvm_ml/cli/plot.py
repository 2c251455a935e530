"""The map of a search over C and gamma."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..formats.files import replacing
from ..metrics import LOSSES
from ..tuning import Tuning

try:
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
except ImportError:
    raise ImportError("--plot needs matplotlib: the `plot` extra") from None


def check_format(path: str) -> None:
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{path}: the plot's name must end in .png, .pdf or .svg")


def draw(result: Tuning, path: str) -> None:
    """The points tried under the chosen scaling. Brighter is better; a frame marks the choice."""
    scale = result.params["scale"]
    points = [point for point in result.table if point["scale"] == scale]
    costs = sorted({point["C"] for point in points})
    gammas = sorted({point["gamma"] for point in points})
    cells = [(costs.index(point["C"]), gammas.index(point["gamma"])) for point in points]
    scores = np.full((len(gammas), len(costs)), np.nan)
    for (x, y), point in zip(cells, points, strict=True):
        scores[y, x] = point["score"]

    size = max(5.5, 2.5 + 0.9 * len(costs)), 1.8 + 0.5 * len(gammas)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    axes = figure.subplots()
    is_loss = result.metric in LOSSES
    image = axes.imshow(
        scores, "viridis_r" if is_loss else "viridis", aspect="auto", origin="lower"
    )
    for (x, y), point in zip(cells, points, strict=True):
        bright = (float(image.norm(point["score"])) > 0.6) != is_loss
        colour = "black" if bright else "white"
        axes.text(x, y, f"{point['score']:.3f}", ha="center", va="center", color=colour)
        if result._is_chosen(point):
            frame = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor="red", linewidth=2.5)
            axes.add_patch(frame).set_clip_on(False)
    axes.set_xticks(range(len(costs)), [f"{cost:g}" for cost in costs])
    axes.set_yticks(range(len(gammas)), [f"{gamma:g}" if gamma else "none" for gamma in gammas])
    axes.set(xlabel="C", ylabel="gamma", title=f"Cross-validated {result.metric}, scaling: {scale or 'none'}")  # fmt: skip
    figure.colorbar(image)
    with replacing(path) as stream:
        figure.savefig(stream.buffer, format=Path(path).suffix[1:].lower())  # type: ignore[attr-defined]
