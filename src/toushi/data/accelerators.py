"""The letter that a menu underlines: _Open, Save &As, E&xit, but not R&D."""

import regex

_ACCELERATOR = regex.compile(
    r"\A([^_&;%\n]{0,60})("
    r"(?<!\w)_(?=[A-Z])|"  # _Open, _OK
    r"(?<=\A[A-Z].* )_(?![a-z]+\()(?=[a-z])|"  # Show _hidden files, but not Call _exit()
    r"(?<=(?<!\S)[A-Z][a-z]*)_(?=[a-z])|"  # Pre_view, but not max_size
    r"&(?=[a-z]|(?<![A-Z]&)[A-Z])"
    r")([^_&;%=\n]{1,60})\Z"
)
_NAMES = r"(?:<[^<>]*>|\{[^{}]*\})(*SKIP)(*FAIL)"  # passes over tags and placeholders


def remove_accelerator(message: str) -> str:
    return _ACCELERATOR.sub(r"\1\3", message)


def remove_from_translation(translation: str, message: str) -> str:
    """Return the translation of `message` without the accelerator that a translator gave it."""
    own = _find_in_translation(translation, message)
    return translation[: own.start()] + translation[own.end() :] if own else translation


def add_to_translation(translation: str, message: str) -> str:
    """Put the accelerator on the same letter, or else after the words, as in 打开(_O)..."""
    found = _ACCELERATOR.match(message)
    if not found or _find_in_translation(translation, message):
        return translation
    _, mark, rest = found.groups()
    if letter := regex.search(f"{_NAMES}|{rest[0]}", translation, regex.I):
        return translation[: letter.start()] + mark + translation[letter.start() :]
    words = translation.rstrip(" .:…：。")
    return f"{words}({mark}{rest[0].upper()}){translation[len(words) :]}"


def _find_in_translation(translation: str, message: str) -> regex.Match[str] | None:
    """Find the message's kind of mark: the (_O) of 打开(_O), or the _ of Ö_ffnen."""
    if not (found := _ACCELERATOR.match(message)):
        return None
    return regex.search(rf"{_NAMES}| ?[(（]{found[2]}\w[)）]|{found[2]}(?=\w)", translation)
