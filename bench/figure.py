# SPDX-License-Identifier: MIT
"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str  # Its key in the JSON output.
    description: str
    value: float | None  # None if it could not be measured.
    unit: str
    limit: float | None = None  # The target: the value must not exceed it.
    reason: str | None = None  # Why there is no value.

    @property
    def missed(self) -> bool:
        return self.limit is not None and (self.value is None or self.value > self.limit)
