"""Draws the map of a search over C and gamma, an evaluation, and an explanation."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .._api.training import Tuning, is_chosen
from .._tuning.measures import measure_named
from .._utils.arrays import Array
from .._utils.containers import is_real
from .._utils.files import replacing
from .output import varied_in

try:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
except ImportError:
    raise ImportError("--plot needs matplotlib: the `plot` extra") from None


_MOST_BARS, _MOST_PANELS = 40, 6


def check_format(path: str) -> None:
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{path}: the plot's name must end in .png, .pdf or .svg")


def draw_search(result: Tuning, path: str) -> None:
    """Draw the points tried under the chosen scaling.

    Brighter is better, and a frame marks the choice.
    """
    scale = result.params["scale"]
    alike = varied_in(result.table[0]).keys() - {"strategy", "column_weights"}
    points = [p for p in result.table if all(p[name] == result.params[name] for name in alike)]
    points = list({(p["strategy"], p["C"], p["gamma"]): p for p in points}.values())
    costs = sorted({point["C"] for point in points})
    gammas = sorted({point["gamma"] for point in points}, key=lambda each: (is_real(each), each))
    strategies = list(dict.fromkeys(point["strategy"] for point in points))
    scores = [point["score"] for point in points]
    is_loss = getattr(measure_named(result.metric), "is_loss", False)
    colours = ScalarMappable(
        Normalize(min(scores), max(scores)), "viridis_r" if is_loss else "viridis"
    )

    size = max(5.5, 2 + len(strategies) * (0.4 + 0.8 * len(costs))), 2 + 0.5 * len(gammas)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    figure.suptitle(f"Cross-validated {result.metric}, scaling: {scale or 'none'}")
    panels = figure.subplots(1, len(strategies), sharey=True, squeeze=False)[0]
    for axes, strategy in zip(panels, strategies, strict=True):
        axes.set(title=strategy, xlabel="C", xlim=(0, len(costs)), ylim=(0, len(gammas)))
        axes.set_xticks(np.arange(len(costs)) + 0.5, [f"{cost:g}" for cost in costs])
    names = [f"{gamma:g}" if is_real(gamma) else gamma or "none" for gamma in gammas]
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
    _save(figure, path)


def draw_evaluation(curve: Array, report: dict[str, Any], rare: Any, path: str) -> None:
    """Draw precision against recall, beside the F1 and the support of the most frequent labels.

    With two classes, the curve is that of the `rare` one.
    """
    labels = sorted(report["per_label"].items(), key=lambda item: -item[1]["support"])
    shown = labels[:_MOST_BARS][::-1]
    figure = Figure(figsize=(11, max(4.5, 1.2 + 0.22 * len(shown))), dpi=150, layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(*curve.T, label="as the threshold moves")
    if "micro_recall" in report:
        point = report["micro_recall"], report["micro_precision"]
        if rare is not None:
            point = report["per_label"][rare]["recall"], report["per_label"][rare]["precision"]
        name = "this model: precision {1:.3f}, recall {0:.3f}".format(*point)
        left.plot(*point, "o", color="red", label=name, clip_on=False)
    whose = "over all labels" if rare is None else f"of {rare}"
    left.set_xlabel(f"recall {whose}", parse_math=False)
    left.set(ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), box_aspect=1)
    left.grid(alpha=0.3)
    left.legend(loc="lower left")

    key = "f1" if "micro_recall" in report else "auc"
    bars = right.barh(range(len(shown)), [row[key] or 0 for _, row in shown])
    right.bar_label(bars, [f"{row['support']:g}" for _, row in shown], padding=3, color="dimgray")
    right.set_yticks(range(len(shown)), [str(label)[:30] for label, _ in shown], parse_math=False)
    which = "each label" if len(shown) == len(labels) else f"the {len(shown)} most frequent labels"
    right.set(
        xlabel=f"{key.upper()} of {which}, with its rows",
        xlim=(0, 1.12),
        xticks=np.linspace(0, 1, 6),
    )
    right.margins(y=0.01)
    _save(figure, path)


def draw_explanation(reasons: list[dict[str, Any]], title: str, path: str) -> None:
    """Draw a bar for each of the strongest columns and words of each label that one row gets."""
    labels = list(dict.fromkeys(each["label"] for each in reasons))[:_MOST_PANELS]
    panels = [
        [e for e in reasons if e["label"] == label and e["effect"] is not None] for label in labels
    ]
    heights = [len(own) + 2 for own in panels] or [2]
    figure = Figure(figsize=(7, 1 + 0.26 * sum(heights)), dpi=150, layout="constrained")
    figure.suptitle(title if labels else f"{title}: no label", parse_math=False)
    all_axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[
        :, 0
    ]
    for axes, label, own in zip(all_axes, labels, panels, strict=False):
        effects = [each["effect"] for each in own]
        names = [str(e["column"]) if e["word"] is None else f'"{e["word"]}"' for e in own]
        axes.barh(range(len(own)), effects, color=["C0" if each > 0 else "C1" for each in effects])
        axes.set_yticks(range(len(own)), [name[:30] for name in names], parse_math=False)
        axes.set_title(str(label), loc="left", parse_math=False)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.invert_yaxis()
    all_axes[-1].set_xlabel(
        'effect of a column or a "word" on the margin: against (left) or for (right)'
    )
    _save(figure, path)


def _save(figure: Figure, path: str) -> None:
    with replacing(path) as stream:
        figure.savefig(stream.buffer, format=Path(path).suffix[1:].lower())
