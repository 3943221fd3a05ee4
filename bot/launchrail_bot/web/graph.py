"""Lays a plan out from top to bottom: each subtask goes one row below the last that it waits for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import mean

BOX_WIDTH, BOX_HEIGHT = 176, 52
LANE_WIDTH = 8
GAP_X, GAP_Y, MARGIN = 20, 40, 2

# A subtask's box, or the lane in which an edge (from, to) passes a row.
Slot = str | tuple[str, str]


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    boxes: dict[str, tuple[int, int]]  # the top left corner of each
    edges: dict[tuple[str, str], str]  # SVG paths
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def lay_out(after: Mapping[str, Sequence[str]]) -> Layout:
    """`after` names what each subtask waits for. The planning rules have already refused cycles."""
    depth: dict[str, int] = {}
    for name in TopologicalSorter(after).static_order():
        depth[name] = max((depth[earlier] + 1 for earlier in after[name]), default=0)
    routes: dict[tuple[str, str], list[Slot]] = {
        (earlier, name): [earlier, *[(earlier, name)] * (depth[name] - depth[earlier] - 1), name]
        for name in after
        for earlier in after[name]
    }
    rows: list[list[Slot]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    above: defaultdict[tuple[int, Slot], list[Slot]] = defaultdict(list)
    for name in after:
        rows[depth[name]].append(name)
    for (earlier, _), route in routes.items():
        for row, (upper, lower) in enumerate(pairwise(route), depth[earlier] + 1):
            above[row, lower].append(upper)
            if lower not in rows[row]:
                rows[row].append(lower)

    width = max(_row_width(slots) for slots in rows) + 2 * MARGIN
    centre: dict[tuple[int, Slot], int] = {}
    for row, slots in enumerate(rows):
        # Sitting under what it waits for keeps most edges from crossing.
        pull = {slot: mean([centre[row - 1, upper] for upper in above[row, slot]] or [0]) for slot in slots}
        left = (width - _row_width(slots)) // 2
        for slot in sorted(slots, key=pull.__getitem__):
            centre[row, slot] = left + _width(slot) // 2
            left += _width(slot) + GAP_X
    return Layout(
        width,
        _top(len(rows)) - GAP_Y + MARGIN,
        {name: (centre[depth[name], name] - BOX_WIDTH // 2, _top(depth[name])) for name in after},
        {
            edge: _path([(centre[row, slot], _top(row)) for row, slot in enumerate(route, depth[edge[0]])])
            for edge, route in routes.items()
        },
    )


def _width(slot: Slot) -> int:
    return BOX_WIDTH if isinstance(slot, str) else LANE_WIDTH


def _row_width(slots: Sequence[Slot]) -> int:
    return sum(_width(slot) + GAP_X for slot in slots) - GAP_X


def _top(row: int) -> int:
    return MARGIN + row * (BOX_HEIGHT + GAP_Y)


def _path(tops: Sequence[tuple[int, int]]) -> str:
    """Curves in the gaps between rows, and runs straight through the rows that it passes."""
    curves = []
    for (x, top), (next_x, next_top) in pairwise(tops):
        bottom, middle = top + BOX_HEIGHT, next_top - GAP_Y // 2
        curves.append(f"{x} {bottom} C{x} {middle} {next_x} {middle} {next_x} {next_top - 6} V{next_top}")
    return "M" + " L".join(curves)
