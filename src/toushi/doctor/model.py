"""Examine anyone's own module. Every finding comes from its behaviour, and none from its source."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from toushi.devices import forked_rng
from toushi.doctor.assumptions import note_convention, note_kind
from toushi.doctor.calling import find_subject
from toushi.doctor.conventions import CallOptions, describe_unknown_masks
from toushi.doctor.examination import Examination, report_fault
from toushi.doctor.findings import Diagnosis
from toushi.doctor.subject import LENGTH, MIN_VOCABULARY, SOURCE_LENGTH, Subject, WrongShape
from toushi.errors import InputError, unknown
from toushi.messages import Message

KINDS = ("causal", "encoder", "seq2seq")


def examine_model(
    module: nn.Module,
    kind: str | None,
    vocab_size: int | None,
    options: CallOptions,
    names: Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
) -> Diagnosis:
    """The module is trained for a moment, and then gets its weights and its mode back.

    A `kind` or a `vocab_size` that is None is found from the module.
    `names` are the global names of its file; by default, of the file that defines its class.
    `quick` trains nothing: it looks only for leaks, NaN, crashes and slips in the attention.
    """
    names = names or getattr(sys.modules.get(type(module).__module__), "__dict__", {})
    check_flags(kind, vocab_size)
    diagnosis = Diagnosis()
    with (
        _restoring_modes_and_gradients(module),
        forked_rng(next(module.parameters(), torch.empty(0)).device),
        torch.enable_grad(),
        warnings.catch_warnings(action="ignore"),
    ):
        module.eval()
        subject = find_subject(module, kind, vocab_size, options, names)
        if kind is None or vocab_size is None:
            note_kind(diagnosis, subject)
        note_convention(diagnosis, subject, options)
        _check_fixed_lengths(diagnosis, subject, is_kind_given=kind is not None)
        try:
            Examination(subject, diagnosis).run(quick=quick)
        except WrongShape as error:
            report_fault(diagnosis, subject, "shape-mismatch", error.message)
    if subject.convention.is_doubtful and not diagnosis.findings:
        raise describe_unknown_masks(subject)
    return diagnosis


def check_flags(kind: str | None, vocab_size: int | None) -> None:
    if kind is not None and kind not in KINDS:
        raise unknown("--kind", kind, KINDS)
    if vocab_size is not None and not MIN_VOCABULARY <= vocab_size <= 1_000_000:
        raise InputError(
            "doctor-vocab-size",
            "--vocab-size must be from 4 to 1,000,000, not {size}.",
            size=vocab_size,
        )


def _check_fixed_lengths(diagnosis: Diagnosis, subject: Subject, *, is_kind_given: bool) -> None:
    """One fixed length may be the design. But a source and a target differ in any search."""
    convention = subject.convention
    if not convention.lengths:
        return
    free = subject.with_convention(replace(convention, lengths=None))
    try:
        free(*free.random_inputs(3))
    except WrongShape as error:
        evidence = Message(
            "doctor-fixed-lengths",
            "It was examined only at the length {lengths}. {cause}",
            lengths=" + ".join(map(str, convention.lengths)),
            cause=error.message,
        )
        takes_any_equal = subject.kind == "seq2seq" and all(
            subject.with_convention(replace(convention, lengths=(size, size))).can_take(3)
            for size in (SOURCE_LENGTH, LENGTH)
        )
        report_fault(
            diagnosis, free, "shape-mismatch", evidence, serious=is_kind_given or takes_any_equal
        )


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
