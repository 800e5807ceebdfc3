"""The shape of a result, and the Markdown table that shows it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

HEADER = (
    "| Work | Howdah | On three nodes | Limit | Peer | Peer's figure | Ratio | Target |\n"
    "|---|--:|--:|---|---|--:|--:|---|"
)
# The figure of a peer that could not do the work.
FAILED = math.nan


@dataclass(frozen=True)
class Limit:
    """What memory, the disk or the user's own code allows, in the row's unit."""

    name: str
    figure: float
    # Reaching this share of the limit's speed meets the row's targets, whatever the peers do.
    enough: float | None = None


@dataclass
class Row:
    """One piece of work, with Howdah's figure and each peer's. Smaller figures are better."""

    work: str
    howdah: float
    peers: dict[str, float] = field(default_factory=dict)
    three_nodes: float | None = None
    unit: str = "s"
    limit: Limit | None = None
    # The ratio to reach, by peer.
    targets: Mapping[str, float] = field(default_factory=dict)
    # The target of a row that has no peer.
    at_most: float | None = None


def lines(row: Row) -> Iterator[str]:
    """A line of the table for each of the row's peers."""
    limit = f"{_figure(row, row.limit.figure)}, {row.limit.name}" if row.limit else ""
    ours = [row.work, _figure(row, row.howdah), _figure(row, row.three_nodes), limit]
    theirs = [_against(row, peer) for peer in row.peers]
    for cells in theirs or [["", "", "", _target(row, None)]]:
        yield _line(*ours, *cells)
        ours = [""] * len(ours)


def failure(name: str) -> str:
    """The line that stands for rows that could not be measured."""
    return _line(f"`{name}`", "**failed**", *[""] * 6)


def _against(row: Row, peer: str) -> list[str]:
    figure = row.peers[peer]
    if math.isnan(figure):
        return [peer, "**failed**", "", ""]
    return [peer, _figure(row, figure), f"{_rounded(figure / row.howdah)}×", _target(row, peer)]


def _target(row: Row, peer: str | None) -> str:
    """Each way to meet the target, marked if none was reached."""
    ways: dict[str, bool] = {}
    if peer in row.targets:
        assert peer
        ways[f"{row.targets[peer]:g}×"] = row.peers[peer] >= row.targets[peer] * row.howdah
    if row.at_most is not None:
        ways[f"at most {row.at_most:g}{_unit(row)}"] = row.howdah <= row.at_most
    if row.limit and row.limit.enough:
        reached = row.limit.figure >= row.limit.enough * row.howdah
        ways[f"{row.limit.enough:.0%} of the limit"] = reached
    text = ", or ".join(ways)
    return f"**{text}: missed**" if ways and not any(ways.values()) else text


def _figure(row: Row, value: float | None) -> str:
    return "" if value is None else _rounded(value) + _unit(row)


def _unit(row: Row) -> str:
    return row.unit if row.unit in ("×", "%") else f" {row.unit}"


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
