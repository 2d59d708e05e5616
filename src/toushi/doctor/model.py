"""Examine anyone's own module. Every finding comes from its behaviour, and none from its source."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any

import torch
from torch import nn

from toushi.devices import forked_rng
from toushi.doctor.conventions import CallOptions, ConventionFinder
from toushi.doctor.examination import Examination, report_fault
from toushi.doctor.findings import Diagnosis
from toushi.doctor.subject import Subject, WrongShape
from toushi.errors import InputError, unknown
from toushi.messages import Message

KINDS = ("causal", "encoder", "seq2seq")


def examine_model(
    module: nn.Module,
    kind: str,
    vocab_size: int,
    options: CallOptions,
    names: Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
) -> Diagnosis:
    """The module is trained for a moment, and then gets its weights and its mode back.

    `names` are the global names of its file; by default, of the file that defines its class.
    `quick` trains nothing: it looks only for leaks, NaN, crashes and slips in the attention.
    """
    names = names or getattr(sys.modules.get(type(module).__module__), "__dict__", {})
    if kind not in KINDS:
        raise unknown("--kind", kind, KINDS)
    if not 4 <= vocab_size <= 1_000_000:
        raise InputError(
            "doctor-vocab-size",
            "--vocab-size must be from 4 to 1,000,000, not {size}.",
            size=vocab_size,
        )
    subject = Subject(module, kind, vocab_size)
    diagnosis = Diagnosis()
    with (
        _restoring_modes_and_gradients(module),
        forked_rng(subject.device),
        torch.enable_grad(),
        warnings.catch_warnings(action="ignore"),
    ):
        module.eval()
        subject = subject.with_convention(ConventionFinder(subject, names, options).find())
        _note_convention(diagnosis, subject, options)
        try:
            Examination(subject, diagnosis).run(quick=quick)
        except WrongShape as error:
            report_fault(diagnosis, subject, "shape-mismatch", error.message)
    return diagnosis


@contextmanager
def _restoring_modes_and_gradients(module: nn.Module) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    gradients = [(parameter, parameter.grad) for parameter in module.parameters()]
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode
        for parameter, gradient in gradients:
            parameter.grad = gradient


def _note_convention(diagnosis: Diagnosis, subject: Subject, options: CallOptions) -> None:
    """Tell the user what the doctor has guessed, so that they can correct it."""
    convention = subject.convention
    guesses = []
    if convention.sequence_first and not options.layout:
        guesses.append(
            Message(
                "doctor-guessed-layout",
                "ids of shape (length, batch), since (batch, length) does not work",
            )
        )
    if convention.pad_id and options.pad_id is None:
        guesses.append(Message("doctor-guessed-padding", "{id} as padding", id=convention.pad_id))
    if convention.masks and not options.masks:
        masks = convention.masks_text
        guesses.append(Message("doctor-guessed-masks", "the masks {masks}", masks=masks))
    if guesses:
        evidence = Message(
            "doctor-convention",
            "The model was called with {guesses}.",
            guesses=reduce(_join_guesses, guesses),
        )
        fix = Message(
            "fix-convention",
            "If your code calls it in another way, give --layout, --pad-id or --masks.",
        )
        diagnosis.add("convention", evidence, fix, serious=False)
    if convention.pad_id is None and options.pad_id is None and subject.kind != "causal":
        evidence = Message(
            "doctor-no-padding", "The model treats no id as padding, so padding was not probed."
        )
        fix = Message(
            "fix-no-padding",
            "If you pad your batches, it sees that: give --pad-id N. If not: --pad-id none.",
        )
        diagnosis.add("convention", evidence, fix, serious=False)


def _join_guesses(first: Message, second: Message) -> Message:
    return Message("doctor-guesses", "{first}; {second}", first=first, second=second)
