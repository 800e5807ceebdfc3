"""One job on one node, on three, and on each peer, with the answers compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tooling import Failure, howdah, note
from tooling.bench import answers, runners, table
from tooling.bench.measure import Bench, agree, peak_task_memory
from tooling.bench.runners import Peer
from tooling.bench.table import Limit, Row

_Answer = TypeVar("_Answer")


@dataclass
class Contest:
    """A `howdah` command that writes /out, and those who do the same work."""

    command: Sequence[str]
    # Local files and folders, by the path at which the command reads them.
    inputs: Mapping[str, Path]
    # Each with the ratio to reach, if there is one.
    peers: Mapping[Peer, float | None] = field(default_factory=dict)
    answer: Callable[[Path], object] = answers.counts
    # Runs on each new cluster, off the clock.
    prepare: Callable[[howdah.Cluster], object] = lambda _cluster: None
    # Set by `run`: the highest resident size of a worker on one node.
    memory_mib: float = 0

    def run(self, bench: Bench, title: str, limit: Limit | None, out: Path) -> Row:
        """Leaves the last answer in the local folder `out`."""
        seconds, found = {}, {}
        for nodes in (1, 3):
            with bench.cluster(nodes) as cluster:
                self.prepare(cluster)
                for path, source in self.inputs.items():
                    runners.store(cluster, source, path)
                seconds[nodes] = runners.on_howdah(bench, cluster, self.command, out)
                self.memory_mib = self.memory_mib or peak_task_memory(cluster)
            found[f"Howdah on {nodes}"] = self.answer(out)
        row = Row(title, seconds[1], three_nodes=seconds[3], limit=limit)
        agree(found | add_peers(bench, row, self.peers, self.answer, out))
        return row


def add_peers(
    bench: Bench,
    row: Row,
    peers: Mapping[Peer, float | None],
    answer: Callable[[Path], _Answer],
    out: Path,
) -> dict[str, _Answer]:
    """Times the peers that the user wants, and gives their answers. One may fail by itself."""
    found = {}
    row.targets = {peer.name: target for peer, target in peers.items() if target}
    for peer in (peer for peer in peers if peer.system in bench.peers):
        try:
            row.peers[peer.name] = peer.run(out)
            found[peer.name] = answer(out)
        except Failure as error:
            note(f"{peer.name} failed: {error}")
            row.peers[peer.name] = table.FAILED
    return found
