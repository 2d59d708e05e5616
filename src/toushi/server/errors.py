"""An error that has its own status. `refusals.py` turns it into a response."""


class Refusal(Exception):
    def __init__(self, status: int, cause: str, details: str | None = None) -> None:
        """`details` may name the server's files, so only its terminal shows them."""
        super().__init__(status, cause)
        self.status = status
        self.cause = cause
        self.details = details
