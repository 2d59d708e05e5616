"""The words for places in an XLIFF file."""

from toushi.messages import Message


def name_unit(unit_id: str | None) -> Message:
    if not unit_id:
        return Message("place-unnamed-unit", "unit")
    return Message("place-unit", "unit {id}", id=unit_id)


def name_segment(segment_id: str) -> Message:
    return Message("place-segment", "segment {id}", id=segment_id)
