"""Language codes, as files and clients write them."""

from collections.abc import Sequence

from toushi.data.commas import split_at_commas
from toushi.errors import InputError


def split_language_pair(languages: str | Sequence[str]) -> list[str]:
    """Return the two codes of --languages."""
    text = languages if isinstance(languages, str) else ",".join(languages)
    codes = split_at_commas(text)
    if len(codes) != 2 or not all(codes):
        raise InputError(
            "not-a-language-pair",
            "--languages {languages}: give the source and the target, as in zh,en.",
            languages=text,
        )
    return codes


def base_language(code: str) -> str:
    """Return the language alone: 'zh' for zh-CN, zh_Hans and ZH."""
    return code.casefold().replace("_", "-").partition("-")[0]
