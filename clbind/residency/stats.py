"""What a store holds and has moved."""

from dataclasses import dataclass


@dataclass
class Usage:
    """The bytes in one tier: the most allowed, those in use now, and the most in use so far."""

    budget: int
    resident: int = 0
    peak: int = 0

    def _fits(self, size: int) -> bool:
        return self.resident + size <= self.budget

    def _add(self, size: int) -> None:
        self.resident += size
        self.peak = max(self.peak, self.resident)


@dataclass
class Stats:
    """Each tier's usage, and the bytes moved to and from the device and to and from files."""

    compute: Usage
    host: Usage
    file: Usage
    uploaded: int = 0
    downloaded: int = 0
    spilled: int = 0
    loaded: int = 0
