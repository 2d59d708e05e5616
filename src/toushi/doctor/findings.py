"""What the doctor reports."""

from dataclasses import asdict, dataclass, field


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

    def add(self, code: str, evidence: str, fix: str, *, serious: bool = True) -> None:
        entries = self.findings if serious else self.notes
        entries.append(Finding(code, evidence, fix))

    def has(self, *codes: str) -> bool:
        return any(finding.code in codes for finding in self.findings)

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    def as_json(self) -> dict[str, list[dict[str, str]]]:
        return asdict(self)
