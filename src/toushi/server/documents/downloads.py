"""Translated files that wait to be fetched. They are only in memory, and go with the server."""

import asyncio
import secrets
from typing import NamedTuple
from urllib.parse import quote

MAX_FILES = 64
MAX_BYTES = 512 * 2**20
MAX_SECONDS = 30 * 60


class Download(NamedTuple):
    name: str
    content: bytes
    is_single_use: bool = False


class Downloads:
    """Only the client that has been told a file's address can fetch it."""

    def __init__(self) -> None:
        self._files: dict[str, Download] = {}  # by a secret, the oldest first

    def add(self, download: Download) -> str:
        """Return the file's address, without the server's. The oldest files make room for it."""
        secret = secrets.token_hex(16)
        self._files[secret] = download
        while len(self._files) > 1 and self._is_overfull():
            del self._files[next(iter(self._files))]
        asyncio.get_running_loop().call_later(MAX_SECONDS, self._files.pop, secret, None)
        # Some clients take the file's name from its address.
        return f"download_file/{secret}.{quote(download.name, safe='')}"

    def fetch(self, secret_and_name: str) -> Download | None:
        secret = secret_and_name.partition(".")[0]
        download = self._files.get(secret)
        if download and download.is_single_use:
            del self._files[secret]
        return download

    def _is_overfull(self) -> bool:
        size = sum(len(download.content) for download in self._files.values())
        return len(self._files) > MAX_FILES or size > MAX_BYTES
