"""Open a socket, and serve an app on it until Ctrl-C."""

import socket
from types import FrameType

import uvicorn
from fastapi import FastAPI

from toushi.errors import InputError
from toushi.server.service import Service


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
        # Without this, each answer's body would wait 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, OverflowError) as error:
        raise InputError(
            "cannot-listen",
            "Cannot listen on {host}:{port}: {cause}. Try another --port.",
            host=host,
            port=port,
            cause=error,
        ) from None
    return listener


def run_until_stopped(app: FastAPI, listener: socket.socket, service: Service) -> None:
    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            service.worker.abandon_all()
            super().handle_exit(sig, frame)

    try:
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
        Server(config).run([listener])
    finally:
        service.close()
