"""Find a call that works at all, and from it the model's kind and the size of its vocabulary."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from torch import nn

from toushi.doctor import dependence
from toushi.doctor.conventions import CallOptions, ConventionFinder
from toushi.doctor.signatures import Signature, list_signatures
from toushi.doctor.subject import LENGTH, MIN_VOCABULARY, Subject, WrongShape
from toushi.errors import InputError

_ENCODER_NAME = re.compile(r"bert|encoder|mask|mlm|classif|tagg", re.I)
_CAUSAL_NAME = re.compile(r"gpt|llama|causal|decoder|autoreg|language_?model|(?-i:LM)", re.I)
_LENGTH_NAME = re.compile(r"len$|length$|block_size|context", re.I)
_MAX_FIXED_LENGTH = 512


def find_subject(
    module: nn.Module,
    kind: str | None,
    vocab_size: int | None,
    options: CallOptions,
    names: Mapping[str, Any],
) -> Subject:
    """Return the module with the way to call it. Whatever is None is found from the module."""
    subject = _find_working_call(module, kind, options, names)
    subject.vocab_size = vocab_size or _find_vocab_size(subject)
    if subject.kind == "encoder" and kind is None:
        subject.kind = _find_kind(_with_best_convention(subject, names, options))
    if subject.kind != "encoder" and vocab_size is None:
        with suppress(WrongShape):  # it may leave the last layer to its caller, or write few ids
            subject.vocab_size = min(subject.vocab_size, _count_outputs(subject))
    return _with_best_convention(subject, names, options)


def _with_best_convention(
    subject: Subject, names: Mapping[str, Any], options: CallOptions
) -> Subject:
    return subject.with_convention(ConventionFinder(subject, names, options).find())


def _find_working_call(
    module: nn.Module, kind: str | None, options: CallOptions, names: Mapping[str, Any]
) -> Subject:
    failures: list[tuple[Subject, WrongShape]] = []
    for_each_row = None
    sides = None if kind is None else 2 if kind == "seq2seq" else 1
    for signature in list_signatures(module, sides):
        plain = Subject(module, kind or _assume_kind(signature), MIN_VOCABULARY, signature)
        try:
            subject = _try_signature(plain, names, options)
        except WrongShape as error:
            failures.append((plain, error))
            continue
        if kind is None and _takes_labels_as_target(subject):
            continue
        if subject(*subject.random_inputs(3)).dim() == 3:
            return subject
        for_each_row = for_each_row or subject  # with labels, it may yet score each token
    if for_each_row:
        return for_each_row
    if not failures:
        raise InputError(
            "doctor-no-entry",
            "The doctor could not call {module}. It needs a forward that takes ids, or the "
            "methods encode and decode. If you gave --kind, check it.",
            module=type(module).__name__,
        )
    subject, failure = failures[0]
    subject = subject.with_convention(ConventionFinder(subject, names, options).find_likeliest())
    if _is_own_fault(subject, failure, is_kind_given=kind is not None):
        return subject
    raise InputError(
        "doctor-cannot-call",
        "The doctor could not call {module}, and so has not examined it. {cause}\n"
        "If your own code calls it in another way, give --kind, --layout or --masks, or wrap it "
        "in a module whose forward takes only ids.",
        module=type(module).__name__,
        cause=failure.message,
    )


def _assume_kind(signature: Signature) -> str:
    """An encoder's output may have any shape, so that is assumed until the kind is known."""
    return "seq2seq" if len(signature.ids) == 2 else "encoder"


def _try_signature(subject: Subject, names: Mapping[str, Any], options: CallOptions) -> Subject:
    """Return the subject with a convention that runs, or raise the plainest call's error."""

    def make_it_run(**changes: Any) -> Subject:
        changed = subject.with_convention(replace(subject.convention, **changes))
        return changed.with_convention(ConventionFinder(changed, names, options).find_working())

    try:
        return make_it_run()
    except WrongShape as error:
        if error.crash is None:
            with suppress(WrongShape):
                signature = subject.convention.signature._replace(drops_last_token=True)
                return make_it_run(signature=signature)
        elif isinstance(error.crash, RuntimeError | IndexError | AssertionError | ValueError):
            for lengths in _list_fixed_lengths(subject, names, str(error.crash)):
                with suppress(WrongShape):
                    return make_it_run(lengths=lengths)
        raise


def _list_fixed_lengths(
    subject: Subject, names: Mapping[str, Any], crash: str
) -> Iterator[tuple[int, ...]]:
    """Some models take only the lengths that their own data has."""
    sides = len(subject.lengths)
    if sides == 2:
        yield LENGTH, LENGTH
    places = [*map(vars, subject.module.modules()), names]
    declared = [x for place in places for name, x in place.items() if _LENGTH_NAME.search(name)]
    mentioned = map(int, re.findall(r"tensor [ab] \((\d+)\)", crash))
    fitting = [x for x in (*declared, *mentioned) if type(x) is int and 4 <= x <= _MAX_FIXED_LENGTH]
    yield from product([*dict.fromkeys(fitting)][:3], repeat=sides)


def _takes_labels_as_target(subject: Subject) -> bool:
    """The second argument of a language model serves only its loss, and has the ids' length."""
    if subject.kind != "seq2seq" or len(set(subject.lengths)) == 2:
        return False
    source, target = subject.random_inputs(3)
    return subject(source, target).equal(subject(source, subject.replace_tokens(target)))


def _is_own_fault(subject: Subject, failure: WrongShape, *, is_kind_given: bool) -> bool:
    """Whether the call is surely the right one, so that its crash is a finding."""
    convention = subject.convention
    if set(convention.left_out) & set(convention.signature.required):
        return False
    seen = subject.record_operations()
    if seen.wide_mask:
        return True
    if is_kind_given and seen.vocab_sizes and type(failure.crash) in (RuntimeError, type(None)):
        return True
    return any(subject.can_take(rows) for rows in dependence.BATCH_SIZES)


def _find_vocab_size(subject: Subject) -> int:
    tables = [x.num_embeddings for x in subject.module.modules() if isinstance(x, nn.Embedding)]
    size = min(subject.record_operations().vocab_sizes, default=max(tables, default=0))
    if size < MIN_VOCABULARY:
        raise InputError(
            "doctor-unknown-vocabulary",
            "The doctor cannot tell how many different ids {module} takes. Give --vocab-size N.",
            module=type(subject.module).__name__,
        )
    return size


def _count_outputs(subject: Subject) -> int:
    few = subject.with_convention(subject.convention)
    few.vocab_size = MIN_VOCABULARY
    return few(*few.random_inputs(3)).size(-1)


def _find_kind(subject: Subject) -> str:
    """A causal model that leaks behaves as an encoder does, so its author's intent counts first."""
    module, name = subject.module, type(subject.module).__name__
    try:
        logits = subject(*subject.random_inputs(3))
        if logits.dim() == 2 or logits.size(-1) < MIN_VOCABULARY:
            return "encoder"
        if subject.record_operations().hides_future or hasattr(module, "generate"):
            return "causal"
        if _ENCODER_NAME.search(name) or logits.size(-1) < subject.vocab_size:
            return "encoder"
        if _CAUSAL_NAME.search(name) or not dependence.sees_later_tokens(subject):
            return "causal"
        if left_out := subject.convention.left_out:  # then a leak is not held against it anyway
            return "encoder" if all("pad" in mask for mask in left_out) else "causal"
    except WrongShape:  # that will be the finding, whatever the kind
        return "causal"
    raise InputError(
        "doctor-unknown-kind",
        "The doctor cannot tell whether {module} should see later tokens. Give --kind causal if "
        "it predicts the next token, or --kind encoder if it may read the whole input.",
        module=name,
    )
