"""The threads that do the work, and the count of how it went."""

import random
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tooling import Failure
from tooling.chaos.client import Client, Refused

Work = Callable[[random.Random], None]


@dataclass
class _Hand:
    name: str
    work: Work
    rest: int
    random: random.Random
    woken: threading.Event = field(default_factory=threading.Event)


class Crew:
    """While it is entered, each workload does one piece of work whenever it is woken."""

    def __init__(self, client: Client, seed: int) -> None:
        self.successes: Counter[str] = Counter()
        self.refusals: dict[str, Counter[str]] = {}
        self._client = client
        self._seed = seed
        self._hands: list[_Hand] = []
        self._threads: list[threading.Thread] = []
        self._is_over = False
        self._broken: list[Exception] = []

    def add(self, name: str, work: Work, rest: int = 0) -> None:
        """Adds a workload, which sits out `rest` rounds after each piece."""
        self._hands.append(_Hand(name, work, rest, random.Random(f"{self._seed} {name}")))
        self.refusals[name] = Counter()

    def work_undisturbed(self) -> None:
        """One piece of each workload, which must succeed."""
        for hand in self._hands:
            try:
                hand.work(hand.random)
            except Refused as refusal:
                raise Failure(f"with no fault, this fails: {hand.name}: {refusal}") from None

    def wake(self) -> None:
        self._raise_if_broken()
        for hand in self._hands:
            hand.woken.set()

    def require_progress(self) -> None:
        """A cluster that refused everything would lose nothing."""
        for name, refusals in self.refusals.items():
            if self.successes[name] <= refusals.total():
                raise Failure(f"too little succeeded: {name}")

    def __enter__(self) -> None:
        for hand in self._hands:
            self._threads.append(threading.Thread(target=self._serve, args=[hand], daemon=True))
            self._threads[-1].start()

    def __exit__(self, error_type: object, *_: object) -> None:
        self._is_over = True
        if error_type is None:
            self.wake()
            for thread in self._threads:
                thread.join()
            self._raise_if_broken()

    def _serve(self, hand: _Hand) -> None:
        while self._await_round(hand):
            try:
                hand.work(hand.random)
                self.successes[hand.name] += 1
            except Refused as refusal:
                self._client.record(f"{hand.name} failed: {refusal}")
                self.refusals[hand.name][_gist(str(refusal))] += 1
            except Exception as error:
                self._client.record(f"{hand.name} BROKE A PROMISE: {error}")
                self._broken.append(error)
                return
            for _ in range(hand.rest):
                self._await_round(hand)

    def _await_round(self, hand: _Hand) -> bool:
        hand.woken.clear()
        return not self._is_over and hand.woken.wait() and not self._is_over

    def _raise_if_broken(self) -> None:
        if self._broken:
            raise self._broken[0]


def _gist(error: str) -> str:
    """The line of an error that names its cause, without what differs each time."""
    lines = error.splitlines()
    telling = [line for line in lines if " ERROR " in line or " due to: " in line]
    first = (telling or [line for line in lines if not line[:1].isdigit()] or lines)[0]
    cause = re.sub(r"^[\d:, -]+\w+ [\w.]+: (.* due to: )?", "", first)
    return re.sub(r"\d[\d._:]*", "N", cause)[:160]
