"""Numbers and lists, as they are shown to users."""

from collections.abc import Sequence


def duration(seconds: float) -> str:
    for unit, size, limit in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 72)):
        if seconds < size * limit:
            value = seconds / size
            return f"{value:.1f} {unit}" if value < 10 else f"{value:.0f} {unit}"
    return f"{seconds / 86400:,.1f} days"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(lines: Sequence[str], most: int = 10) -> list[str]:
    return [*lines[:most], f"... and {len(lines) - most:,} more"] if len(lines) > most else list(lines)
