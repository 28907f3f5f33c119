"""Runs chains of selection steps. Chains that begin alike share those steps' results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustrad.model.selectors.projection import Projection
from robustrad.model.validation.resampling import Training
from robustrad.randomness import generator

SeedKey = tuple[Any, ...]
Random = Callable[[], np.random.Generator]


class Step(NamedTuple):
    key: str
    """With ``argument`` it seeds this step and the later ones, so never change it."""
    label: str
    """Names the columns that it leaves, in the report's flow of features. Without one it is not shown."""
    learn: "Callable[[Training, Any, Random], np.ndarray | Projection] | tuple[Step, Step]"
    """Gives the columns to keep, or a projection. A pair of steps keeps what both choose, else the first's choice."""
    argument: Any = None
    screens: bool = False


Chain = tuple[Step, ...]


@dataclass(frozen=True)
class Selected:
    """The training rows after a chain of steps, and the projection that does the same to other rows."""

    training: Training
    projection: Projection
    widths: tuple[tuple[str, int], ...] = ()
    """Each step's label, and the columns left after it."""
    fell_back: bool = False
    """Whether a step chose nothing, so that a simpler choice took its place."""


class Selections:
    """Runs chains on one training set."""

    def __init__(self, start: Selected, seed_key: SeedKey) -> None:
        self._seed_key = seed_key
        self._after: dict[Chain, Selected] = {(): start}
        self._learnt: dict[Chain, tuple[Projection, bool]] = {}

    def after(self, chain: Chain) -> Selected:
        if chain not in self._after:
            before, (step, empty) = self.after(chain[:-1]), self.learn(chain)
            training = replace(before.training, x=step(before.training.x))
            widths = (*before.widths, (chain[-1].label, step.width))
            self._after[chain] = Selected(training, before.projection.then(step), widths, before.fell_back or empty)
        return self._after[chain]

    def learn(self, chain: Chain) -> tuple[Projection, bool]:
        """The projection of the chain's last step, and whether that step found nothing."""
        if chain not in self._learnt:
            self._learnt[chain] = self._learn_anew(chain)
        return self._learnt[chain]

    def _learn_anew(self, chain: Chain) -> tuple[Projection, bool]:
        last, training = chain[-1], self.after(chain[:-1]).training
        if isinstance(last.learn, tuple):
            first, empty = self.learn((*chain[:-1], last.learn[0]))
            second, empty = (first, True) if empty else self.learn((*chain[:-1], last.learn[1]))
            both = np.intersect1d(first.columns, second.columns)
            return (first, True) if empty or not len(both) else (Projection(both), False)
        random = partial(generator, *self._seed_key, repr(tuple((step.key, step.argument) for step in chain)))
        found = last.learn(training, last.argument, random)
        if isinstance(found, Projection):
            return found, False
        if len(found):
            return Projection(found), False
        measured = training.without_added()
        return Projection(measured.outcome.p_values(measured.x).argmin(axis=0, keepdims=True)), True
