"""Tell a client what a translated file still has in its source language, and what is damaged."""

from collections import defaultdict
from typing import Any

from fastapi import Request

from toushi.console import shorten
from toushi.documents.accounting import Account
from toushi.documents.survey import LeftText
from toushi.server.wording import in_clients_language

EXAMPLES_OF_A_REASON = 20


def describe_account(request: Request, account: Account) -> dict[str, Any]:
    """A place in `refused` and `notices` is a segment's key, so it is never translated."""
    by_reason = defaultdict(list)
    for entry in account.left:
        by_reason[entry.reason].append(entry)
    left = [
        {
            "reason": in_clients_language(request, reason),
            "count": len(entries),
            "examples": [_describe_example(request, x) for x in entries[:EXAMPLES_OF_A_REASON]],
        }
        for reason, entries in by_reason.items()
    ]
    notices = [
        {"place": place, "notice": in_clients_language(request, notice)}
        for place, notice in account.rendering.notices
    ]
    return {
        "left": left,
        "refused": account.rendering.refused,
        "notices": notices,
        "damaged": [in_clients_language(request, place) for place in account.damaged],
    }


def _describe_example(request: Request, entry: LeftText) -> dict[str, Any]:
    return {"place": in_clients_language(request, entry.place), "text": shorten(entry.text)}
