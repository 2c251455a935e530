"""Has LibSVM improve one block of rows, starting from where their coefficients stand.

`svm_train` always starts from zero, so it solves for the change of the coefficients. A row gets one
variable to rise and one to fall. `svm_train` also takes no linear term, and only one bound for each
side, so the kernel table carries the pulls and each row's own room.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array, dense, slices
from ..libsvm import KernelTable, Settings, train_binary
from .dual import Dual

_EXTRA_ROWS = 4  # of a table: two slack variables, the anchor and its counterweight
# A variable moves by its reach at most. That is the room which three in four of them have, or this
# many times the move that the gap calls for, since a small reach serves LibSVM better.
_SHORT_SHARE, _REACH_IN_MOVES = 0.25, 30
_STIFFNESS = 0.2  # of the spring that holds the sum, relative to the kernel's own curvature
_BOOST = 4  # the factor by which the reach grows after a step that it held back, or else shrinks
_SLIVER = 1e-3  # of the reach
_STRIP = 128  # rows of a table, which stay in the processor's cache


class Step(NamedTuple):
    coef: Array
    iterations: int
    boost: float  # for the next step


def table_for(block_rows: int) -> KernelTable:
    """Make the table that `step` fills."""
    size = 2 * block_rows + _EXTRA_ROWS
    return KernelTable(np.arange(size), size)


def step(block: Dual, K: Array, boost: float, table: KernelTable, settings: Settings) -> Step:
    """Improve a block while all other rows rest.

    It seeks the change d of the coefficients that maximises pull·d - d·(K + ridge)·d / 2, where
    lowest <= coef + d <= highest and sum(d) = 0. `K` has the block's kernel values, and is
    overwritten. `boost` multiplies the reach. Going without it costs 17% of a large fit.
    """
    # 1. Moving all rows alike changes no optimum, so the free rows' middle becomes the origin.
    below, above = block.coef - block.lowest, block.highest - block.coef
    depth = np.minimum(below, above)
    middle = depth / depth.sum() if depth.any() else np.full(len(block), 1 / len(block))
    K, pull = _centred(K, middle), block.pull - middle @ block.pull
    # 2. The reach is LibSVM's C.
    curvature = max(float(K.diagonal().mean()), 1e-30)
    rooms = np.append(below[block.may_fall], above[block.may_rise])
    if block.ridge is None:
        usual_room = np.quantile(rooms, _SHORT_SHARE, method="lower")
    else:
        K[np.diag_indices_from(K)] += block.ridge
        # A row with a large ridge hardly moves, so it counts for little.
        ease = 1 / (curvature + block.ridge)
        curvature = ease.sum() / (ease @ ease)
        ease = np.append(ease[block.may_fall], ease[block.may_rise])[rooms.argsort()]
        usual_room = np.sort(rooms)[np.searchsorted(ease.cumsum(), _SHORT_SHARE * ease.sum())]
    reach = min(usual_room, _REACH_IN_MOVES * block.gap() / curvature)
    reach = min(boost * reach, rooms.max())
    # 3. LibSVM would overlook a violator that has little room, so that starts at its bound.
    ahead = np.where(pull < 0, below, above)
    is_overlooked = (np.abs(pull) > settings.tol / 2) & (ahead < reach / 2)
    is_overlooked &= np.abs(pull) * ahead < settings.tol * reach
    start = np.where(is_overlooked, np.where(pull < 0, block.lowest, block.highest), block.coef)
    if block.ridge is not None:  # a sliver of room under a large ridge would make LibSVM zigzag
        start[depth < _SLIVER * reach] = 0
    # 4. Variables are scaled to their room, which frees their sum. A spring pulls that back.
    # Where the kernel is nearly flat, a tenth of the gap for each reach still holds the sum.
    spring = _STIFFNESS * max(curvature, block.gap() / reach / 10)
    head_start = start - block.coef
    pull_at_start = pull - K @ head_start.astype(np.float32) - spring * head_start.sum()
    up = np.minimum(block.highest - start, reach) / reach
    down = np.minimum(start - block.lowest, reach) / reach
    has_slack = bool(head_start.any() or (up % 1).any() or (down % 1).any())
    change, iterations = _solve(
        K + np.float32(spring), pull_at_start, up, down, reach, has_slack, table, settings
    )
    coef = block.within_bounds(start + change, reach)
    # 5. The sum is made exact again, and a step that then loses more than it gains is cut short.
    coef = _balanced(block, coef, pull - K @ (coef - block.coef).astype(np.float32), reach)
    change = coef - block.coef
    push = K @ change.astype(np.float32)
    if pull @ change < push @ change / 2:
        part = pull @ change / (push @ change) if pull @ change > 0 else 0
        return Step(block.coef + part * change, iterations, boost / _BOOST)
    # 6. If a row went as far as it could and still pulls hard, the next step needs more reach.
    is_held = (np.abs(change) > 0.99 * reach) & (block.lowest < coef) & (coef < block.highest)
    if (np.sign(change) * (pull - push))[is_held].max(initial=0) > block.gap() / 4:
        return Step(coef, iterations, _BOOST * boost)
    return Step(coef, iterations, float(np.clip(1, boost / 2, 2 * boost)))


def _centred(K: Array, middle: Array) -> Array:
    """Centre kernel values before they are rounded, so that a large offset costs no digits."""
    with_middle = K @ middle.astype(K.dtype)
    with_middle -= with_middle @ middle / 2
    K -= with_middle
    K -= with_middle[:, None]
    return K.astype(np.float32, copy=False)


def _solve(
    K: Array,
    pull: Array,
    up: Array,
    down: Array,
    reach: float,
    has_slack: bool,
    table: KernelTable,
    settings: Settings,
) -> tuple[Array, int]:
    """Give the best change of each row, which may go `up` or `down` by that share of the reach."""
    rising, falling = np.flatnonzero(up), np.flatnonzero(down)
    count = len(rising) + len(falling)
    size = count + count % 2 + _EXTRA_ROWS
    rows, shares, sides = np.zeros(size, int), np.zeros(size), np.zeros(size, np.int8)
    rows[:count], shares[:count] = np.append(rising, falling), np.append(up[rising], down[falling])
    sides[: len(rising)], sides[len(rising) : count] = 1, -1
    # The slack variables have no share in any row. They take up LibSVM's rule that sums are 0,
    # which is wrong for scaled variables, and after a head start.
    if has_slack:
        sides[-4:-2] = 1, -1
    single = shares.astype(np.float32)
    columns = K.take(rows, axis=1)
    columns *= single
    for strip in slices(size, _STRIP):
        values = columns.take(rows[strip], axis=0)
        values *= single[strip, None]
        table.write(strip.start, 0, values)

    # The anchor's kernel values turn each variable's pull of 1 into the wanted one. LibSVM keeps
    # them in single precision, so the counterweight adds the lost digits. A hugely negative
    # diagonal sends both to their bounds, in LibSVM's first step, which takes each side's last row.
    wanted = (sides - shares * pull[rows]) / reach
    anchors = np.array([wanted, wanted.astype(np.float32) - wanted], dtype=np.float32)
    diagonal = np.square(single) * K.diagonal()[rows]
    diagonal[-2:] = -1e9 * max(diagonal.max(), np.abs(wanted).max())
    anchors[:, -2:] = np.diag(diagonal[-2:])
    sides[-2:] = 1, -1
    table.write(size - 2, 0, anchors)
    table.write(0, size - 2, anchors.T)
    table.finish(np.arange(size), diagonal)

    solved = train_binary(table, sides[None], np.array([[reach, reach]]), settings)
    moves = dense(solved.coef)[0]
    if moves[-2] != reach or moves[-1] != -reach:
        raise RuntimeError("this version of LibSVM does not keep a block's anchor at its bound")
    return np.bincount(rows, moves * shares, len(K)), int(solved.iterations[0])


def _balanced(block: Dual, coef: Array, pull: Array, reach: float) -> Array:
    """Take what the sum is off by from the free rows, or else from those that lose least by it."""
    excess = coef.sum() - block.total
    if abs(excess) < 1e-13 * np.abs(coef).sum():
        return coef
    below, above = coef - block.lowest, block.highest - coef
    depth = np.minimum(below, above).clip(max=reach) * (coef != block.coef)
    if depth.sum() > abs(excess):
        return np.asarray(coef - excess * depth / depth.sum())
    order = np.argsort(excess * pull)
    room = (below if excess > 0 else above)[order].clip(max=abs(excess))
    coef[order] -= np.sign(excess) * np.clip(abs(excess) - (room.cumsum() - room), 0, room)
    return block.within_bounds(coef, reach)
