"""Statistics, with the fields of struct hywait_stats."""

import dataclasses
import enum


class Budget(enum.IntFlag):
    """The limits that a policy can set."""

    MAX_LATE = 1
    MAX_SLOWDOWN = 2
    MAX_CPU = 4
    MAX_SLEEP = 8


@dataclasses.dataclass(frozen=True)
class Stats:
    """Totals since the queue was attached."""

    name: str | None  #: The named work; None for a whole queue.
    policy: str  #: The name of the queue's policy.
    waits: int
    unfinished: int  #: Waits that timed out, were cancelled, or paused for a signal's handler.
    failures: int  #: Waits whose work failed.
    wakeups: int
    waited_ns: int
    spun_ns: int
    slept_ns: int
    native_ns: int  #: Inside the driver's own wait.
    cpu_ns: int  #: The waiter's CPU time, from the host's measured cost of a sleep.
    late_ns: int  #: Estimated lateness.
    late_bound_ns: int  #: The most that it can have been: the gaps before the last polls.
    worst_bound_ns: int  #: The largest such gap.
    overslept_ns: int  #: Lateness from the earliest end that the polls and a true forecast allow.
    worst_late_ns: int  #: The most of that in one wait.
    estimate_ns: int  #: The duration last expected, or 0.
    chosen: dict[str, int]  #: Waits by the mechanism that they spent longest in.
    unmet_budgets: Budget
    uring_error: int  #: The errno with which io_uring was refused, or 0.
    driver_wait_spins: bool  #: Whether the driver's own wait is known to burn a core.
