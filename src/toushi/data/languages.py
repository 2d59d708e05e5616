"""Language codes, as files and clients write them."""


def base_language(code: str) -> str:
    """'zh' for zh-CN, zh_Hans and ZH."""
    return code.casefold().replace("_", "-").partition("-")[0]
