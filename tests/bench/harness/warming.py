"""Decides when a JVM has been warmed enough."""

from dataclasses import dataclass
from statistics import median

from harness.workloads import Round

_MIN_ROUNDS = 6
_MIN_SHARE = 2 / 3  # Of the bound. A JVM stands still for a while as its compiler works.
_MIN_GAIN = 1.02


@dataclass(frozen=True)
class Warming:
    seconds: float
    bound_s: float
    levelled_off: bool  # Otherwise it ran into the bound.

    @property
    def is_over(self) -> bool:
        return self.levelled_off or self.seconds >= self.bound_s


def judge(rounds: list[Round], seconds: float, bound_s: float) -> Warming:
    return Warming(seconds, bound_s, seconds >= bound_s * _MIN_SHARE and _has_levelled_off(rounds))


def _has_levelled_off(rounds: list[Round]) -> bool:
    """Whether the last third of the rounds was neither faster nor cheaper than the third before.

    A JVM improves ever more slowly, so the stretches compared grow with the time spent.
    """
    if len(rounds) < _MIN_ROUNDS:
        return False
    third = len(rounds) // 3
    times = [each.seconds / each.requests for each in rounds]
    costs = [each.broker_cpu_s / each.requests for each in rounds]
    delays = [each.ack_p50_s for each in rounds]  # At a fixed rate, only these show the speed.
    return all(
        median(series[-2 * third : -third]) < _MIN_GAIN * median(series[-third:])
        for series in (times, costs, delays)
    )
