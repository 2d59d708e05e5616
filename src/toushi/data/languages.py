"""Language codes, as files and clients write them."""


def base_language(code: str) -> str:
    """Return the language alone: 'zh' for zh-CN, zh_Hans and ZH."""
    return code.casefold().replace("_", "-").partition("-")[0]
