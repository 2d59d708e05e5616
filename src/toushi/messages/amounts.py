"""Counts and durations. Each is a message, so that a language can give it its own measure word."""

from toushi.messages.message import Message


def counted(number: int, noun: str) -> Message:
    """Return '1 pair' or '2,000 pairs'."""
    template = f"{{number:,}} {noun}{'' if number == 1 else 's'}"
    return Message("count", template, number=number)


def duration(seconds: float) -> Message:
    if seconds < 90:
        return Message("seconds", "{seconds:.0f} s", seconds=max(seconds, 0))
    if seconds < 90 * 60:
        return Message("minutes", "{minutes:.1f} min", minutes=seconds / 60)
    return Message("hours", "{hours:.1f} h", hours=seconds / 3600)
