"""The corrections of one server: in their file, in its memory, and in its model."""

import asyncio
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from fastapi import Request

from toushi.api.predictor import Predictor
from toushi.api.run import Run
from toushi.data.contexts import Context, TextInContext
from toushi.errors import InputError, writing_to
from toushi.messages import Message, counted, say
from toushi.paths import user_paths
from toushi.server.access import normalize_origin, require_trusted_page
from toushi.server.corrections import file
from toushi.server.corrections.teacher import Teacher
from toushi.server.errors import Refusal

_NOT_SAVED = Message(
    "correction-not-saved", "The server cannot save the correction. Its terminal shows why."
)


class Corrections:
    def __init__(
        self, run: Run, path: Path, languages: Sequence[str], origins: Collection[str]
    ) -> None:
        """`languages` may be empty. The pages of `origins` may confirm, as the server's own may."""
        self.path = path.resolve()  # a link stays a link
        _check_place(self.path, run)
        self._origins = {*map(normalize_origin, origins)}
        self._writing = threading.Lock()
        with writing_to(path):
            self._lock = file.lock_file(self.path)
            try:
                self._languages, self._pairs = _open_file(run, self.path, languages)
            except BaseException:
                self._lock.release()
                raise
        self._sources = {source for source, _ in self._pairs}
        self._remembered = 0  # of the pairs, by the predictor
        self.teacher = Teacher(run, self._pairs)

    def announce(self) -> None:
        say(
            "corrections-opened",
            "Corrections are saved in {path}, which has {pairs}.",
            path=self.path,
            pairs=counted(len(self._sources), "pair"),
        )

    def is_kept_in(self, path: Path) -> bool:
        return path.name == self.path.name and path.resolve() == self.path

    def leave_out_file(self, options: dict[str, Any]) -> dict[str, Any]:
        """The file is a memory already. As `--memory`, it would be read at each correction."""
        memories = user_paths(options.get("memory") or ())
        others = [str(path) for path in memories if path.resolve() != self.path]
        return options if len(others) == len(memories) else options | {"memory": others or None}

    def has_source(self, text: str) -> bool:
        return text.strip() in self._sources

    def describe(self) -> dict[str, Any]:
        is_learning = self.teacher.is_learning  # first, so that the last version is not missed
        return {
            "count": len(self._sources),
            "learning": is_learning,
            "version": self.teacher.version,
        }

    async def confirm(self, request: Request, source: str, target: str, label: str = "") -> None:
        """Return once the pair is on the disk. Each later request then gets it as a match.

        `label` tells apart sources that are spelled alike, as PO's msgctxt does.
        """
        require_trusted_page(request, self._origins)
        pair = TextInContext(source.strip(), Context(label)), target.strip()
        if not all(pair):
            raise InputError("blank-correction", "A correction needs a source and a translation.")
        file.check_characters("".join([*pair, label]))
        try:
            await asyncio.to_thread(self._add_pair, pair)
        except InputError as error:
            raise Refusal(503, _NOT_SAVED, error.message) from None

    def update_predictor(self, predictor: Predictor, *, is_new: bool) -> Predictor:
        """Return the predictor with all corrections so far. Call this in the worker."""
        new_pairs = self._pairs[0 if is_new else self._remembered :]
        self._remembered = len(new_pairs) + (0 if is_new else self._remembered)
        if new_pairs:
            predictor.remember(new_pairs)
        snapshot = self.teacher.snapshot
        if snapshot is None or snapshot.model is predictor.model:
            return predictor
        return snapshot.with_options_of(predictor)

    def close(self) -> None:
        self.teacher.close()
        with self._writing:
            self._lock.release()

    def _add_pair(self, pair: tuple[str, str]) -> None:
        with self._writing, writing_to(self.path):  # so the file and the memory have one order
            file.append_unit(self.path, self._languages, pair)
            self._pairs.append(pair)
            self._sources.add(pair[0])
            self.teacher.add(*pair)


def _check_place(path: Path, run: Run) -> None:
    if path.suffix.lower() != ".tmx" or (path.exists() and not path.is_file()):
        raise InputError(
            "corrections-not-tmx",
            "--corrections {path}: name a file that ends with .tmx.",
            path=path,
        )
    if path.is_relative_to(run.path.resolve()):
        raise InputError(
            "corrections-in-run",
            "{path} is in the run folder, which the server never changes. Choose another place.",
            path=path,
        )


def _open_file(
    run: Run, path: Path, languages: Sequence[str]
) -> tuple[Sequence[str], list[tuple[str, str]]]:
    """Return the languages to write, and the pairs. A file that is refused stays as it is."""
    is_empty = file.is_empty(path)
    if not is_empty:
        file.repair_end(path)
    codes, pairs = run.read_correction_file(None if is_empty else path, languages)
    file.prepare_file(path, codes[0])
    path.open("r+b").close()  # so that a file that is read-only stops the start
    return codes, pairs
