# SPDX-License-Identifier: MIT
"""The count that ./run test and ./run lint end with."""

from dataclasses import dataclass


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def report(name: str, problems: str) -> Tally:
    """Prints the result of one check, which has passed if it found no problems."""
    print(f"FAILED {name}\n{problems.rstrip()}" if problems else f"ok     {name}", flush=True)
    return Tally(failed=1) if problems else Tally(passed=1)
