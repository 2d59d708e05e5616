"""What the doctor reports."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """The evidence and the fix are messages, so a page can show them in its own language."""

    code: str
    evidence: str  # what was measured
    fix: str


@dataclass
class Diagnosis:
    """A finding is a fault. A note is worth knowing, and a healthy model may have some."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)  # the codes that a model was probed for

    def add(self, code: str, evidence: str, fix: str, *, serious: bool = True) -> None:
        entries = self.findings if serious else self.notes
        entries.append(Finding(code, evidence, fix))

    def has(self, *codes: str) -> bool:
        return any(finding.code in codes for finding in self.findings)

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    def mark_checked(self, *codes: str) -> None:
        self.checked += [code for code in codes if code not in self.checked]

    def as_json(self) -> dict[str, list[Any]]:
        return {key: value for key, value in asdict(self).items() if value or key != "checked"}
