"""Tell the user what the doctor has guessed about the call, so that they can correct it."""

from collections.abc import Iterator

from toushi.doctor.conventions import CallOptions
from toushi.doctor.findings import Diagnosis
from toushi.doctor.subject import Subject
from toushi.messages import Message, join_clauses


def note_kind(diagnosis: Diagnosis, subject: Subject) -> None:
    evidence = Message(
        "doctor-assumed-kind",
        "{module} was examined as --kind {kind} --vocab-size {size}.",
        module=type(subject.module).__name__,
        kind=subject.kind,
        size=subject.vocab_size,
    )
    fix = Message("fix-assumed-kind", "If one of those is wrong, give its flag.")
    diagnosis.add("convention", evidence, fix, serious=False)


def note_convention(diagnosis: Diagnosis, subject: Subject, options: CallOptions) -> None:
    if guesses := list(_list_guesses(subject, options)):
        evidence = Message(
            "doctor-convention",
            "The model was called with {guesses}.",
            guesses=join_clauses(guesses),
        )
        fix = Message(
            "fix-convention",
            "If your code calls it in another way, give --layout, --pad-id or --masks.",
        )
        diagnosis.add("convention", evidence, fix, serious=False)
    if subject.convention.pad_id is None and options.pad_id is None and subject.kind != "causal":
        evidence = Message(
            "doctor-no-padding", "The model treats no id as padding, so padding was not probed."
        )
        fix = Message(
            "fix-no-padding",
            "If you pad your batches, it sees that: give --pad-id N. If not: --pad-id none.",
        )
        diagnosis.add("convention", evidence, fix, serious=False)


def _list_guesses(subject: Subject, options: CallOptions) -> Iterator[Message]:
    convention = subject.convention
    signature = convention.signature
    if signature.text:
        yield Message("doctor-guessed-call", "the form {call}", call=signature.text)
    if signature.drops_last_token:
        yield Message("doctor-guessed-shift", "one token more, since it drops the last")
    if convention.head:
        yield Message("doctor-guessed-head", "model.{head} on its output", head=convention.head)
    if convention.sequence_first and not options.layout:
        yield Message(
            "doctor-guessed-layout",
            "ids of shape (length, batch), since (batch, length) does not work",
        )
    if convention.pad_id and options.pad_id is None:
        yield Message("doctor-guessed-padding", "{id} as padding", id=convention.pad_id)
    if convention.masks and not options.masks:
        yield Message("doctor-guessed-masks", "the masks {masks}", masks=convention.masks_text)
    made = subject.make_example_masks()
    if own := [name for name in convention.left_out if made.get(name) is not None]:
        yield Message("doctor-guessed-own-masks", "the doctor's own {names}", names=", ".join(own))
    if missing := [
        name for name in signature.required if name in set(convention.left_out) - {*own}
    ]:
        yield Message("doctor-guessed-none", "None for {names}", names=", ".join(missing))
