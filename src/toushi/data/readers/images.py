"""Open picture files, within limits, and decode them."""

import statistics
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from toushi.data.readers.pixels import square_pixels
from toushi.data.sampling import chunks, sample
from toushi.data.sequences import ScratchArray
from toushi.errors import InputError
from toushi.messages import Message
from toushi.progress import progress

MAX_PIXELS = 120_000_000
# These decoders, and that of progressive JPEG, hold several copies of the picture.
LOWER_LIMITS = {
    "WEBP": 36_000_000,
    "AVIF": 36_000_000,
    "TIFF": 64_000_000,
    "progressive": 64_000_000,
}
MAX_SIDE = 65_535
_PIXELS_DECODED_ALONE = 16_000_000
_DECODING_A_LARGE_ONE = threading.Lock()
MAX_DEFAULT_SIZE = 64
# Pillow knows others, such as EPS, that it opens by running another program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)


class DamagedImage(InputError):
    """One file cannot be decoded. Training can go on without it."""


def read_image(path: Path, size: int, *, exact: bool = False) -> np.ndarray:
    """Return (size, size, 3) bytes."""
    with _open_image(path) as image:
        large = image.width * image.height > _PIXELS_DECODED_ALONE
        with _DECODING_A_LARGE_ONE if large else nullcontext(), closing(image):
            return square_pixels(image, size, exact)


def choose_image_size(paths: Sequence[Path]) -> int:
    """Return the side to train at: that of the median picture, if a laptop can afford it."""
    sides = []
    for path in sample(paths, 100):
        with suppress(DamagedImage), _open_image(path) as image:
            sides.append(max(image.size))
    return min(max(statistics.median_low(sides or [0]), 8), MAX_DEFAULT_SIZE)


def decode_all(
    paths: Sequence[Path], size: int, *, exact: bool = False
) -> tuple[np.ndarray, dict[int, str]]:
    """Return (paths, size, size, 3), paged in from a file as needed, and damaged files' faults."""
    faults = {}

    def decode(numbers: list[int]) -> np.ndarray:
        pixels = np.zeros((len(numbers), size, size, 3), np.uint8)
        for row, number in enumerate(numbers):
            try:
                pixels[row] = read_image(paths[number], size, exact=exact)
            except DamagedImage as error:
                faults[number] = error.message
        return pixels

    # Threads pay only where Pillow, which lets go of Python's lock, does most of the work.
    threads = 4 if paths[0].stat().st_size > 20_000 else 1
    store = ScratchArray(np.uint8)
    doing = Message("reading-pictures", "Reading the pictures")
    with ThreadPoolExecutor(threads) as pool, progress(doing) as report:
        for number, pixels in enumerate(pool.map(decode, chunks(range(len(paths)), 32))):
            store.extend(pixels)
            report(32 * number / len(paths))
    return store.as_array().reshape(len(paths), size, size, 3), faults


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        raise InputError(
            "no-image-file",
            "{path}: no such image file. Check the spelling and the current folder.",
            path=path,
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the limit
            image = Image.open(path, formats=FORMATS)
        with image:
            kind = "progressive" if image.info.get("progressive") else str(image.format)
            limit = LOWER_LIMITS.get(kind, MAX_PIXELS)
            if image.width * image.height > limit:
                raise _too_many_pixels(path, limit)
            if max(image.size) > MAX_SIDE:
                raise InputError(
                    "image-side-too-long",
                    "{path} has more than the limit of {limit:,} pixels on a side. Scale it down, "
                    "or remove it.",
                    path=path,
                    limit=MAX_SIDE,
                )
            yield image
    except Image.DecompressionBombError:
        raise _too_many_pixels(path, MAX_PIXELS) from None
    except _DAMAGE as error:
        raise DamagedImage(_describe_damage(path, error)) from None


def _describe_damage(path: Path, error: Exception) -> Message:
    if isinstance(error, Image.UnidentifiedImageError):
        return Message(
            "unknown-image-format",
            "{path} cannot be read (not a known image format). Replace or remove it.",
            path=path,
        )
    return Message(
        "damaged-image",
        "{path} cannot be read ({cause}). Replace or remove it.",
        path=path,
        cause=error,
    )


def _too_many_pixels(path: Path, limit: int) -> InputError:
    return InputError(
        "image-too-large",
        "{path} has more than the limit of {limit:,} pixels. Scale it down, or remove it.",
        path=path,
        limit=limit,
    )
