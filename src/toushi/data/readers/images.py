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
_PIXELS_DECODED_ALONE, _DECODING_A_LARGE_ONE = 16_000_000, threading.Lock()
MAX_DEFAULT_SIZE = 64
# Pillow knows others, such as EPS, that it opens by running another program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)


class DamagedImage(InputError):
    """One file cannot be decoded. Training can go on without it."""


def read_image(path: Path, size: int, *, exact: bool = False) -> np.ndarray:
    """(size, size, 3) bytes."""
    with _opened(path) as image:
        large = image.width * image.height > _PIXELS_DECODED_ALONE
        with _DECODING_A_LARGE_ONE if large else nullcontext(), closing(image):
            return square_pixels(image, size, exact)


def typical_size(paths: Sequence[Path]) -> int:
    """The side to train at: that of a middling picture, if a laptop can afford it."""
    sides = []
    for path in sample(paths, 100):
        with suppress(DamagedImage), _opened(path) as image:
            sides.append(max(image.size))
    return min(max(statistics.median_low(sides or [0]), 8), MAX_DEFAULT_SIZE)


def decode_all(
    paths: Sequence[Path], size: int, *, exact: bool = False
) -> tuple[np.ndarray, dict[int, str]]:
    """(paths, size, size, 3) in a file that is paged in as needed, and each damaged one's fault."""
    faults = {}

    def decode(numbers: list[int]) -> np.ndarray:
        pixels = np.zeros((len(numbers), size, size, 3), np.uint8)
        for row, number in enumerate(numbers):
            try:
                pixels[row] = read_image(paths[number], size, exact=exact)
            except DamagedImage as error:
                faults[number] = str(error)
        return pixels

    # Threads pay only where Pillow, which lets go of Python's lock, does most of the work.
    threads = 4 if paths[0].stat().st_size > 20_000 else 1
    store = ScratchArray(np.uint8)
    with ThreadPoolExecutor(threads) as pool, progress("Reading the pictures") as report:
        for number, pixels in enumerate(pool.map(decode, chunks(range(len(paths)), 32))):
            store.extend(pixels)
            report(32 * number / len(paths))
    return store.as_array().reshape(len(paths), size, size, 3), faults


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        raise InputError(f"{path}: no such image file. Check the spelling and the current folder.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the limit
            image = Image.open(path, formats=FORMATS)
        with image:
            kind = "progressive" if image.info.get("progressive") else str(image.format)
            limit = LOWER_LIMITS.get(kind, MAX_PIXELS)
            if image.width * image.height > limit:
                raise _too_large(path, f"{limit:,} pixels")
            if max(image.size) > MAX_SIDE:
                raise _too_large(path, f"{MAX_SIDE:,} pixels on a side")
            yield image
    except Image.DecompressionBombError:
        raise _too_large(path, f"{MAX_PIXELS:,} pixels") from None
    except _DAMAGE as error:
        known = not isinstance(error, Image.UnidentifiedImageError)
        cause = (getattr(error, "strerror", None) or error) if known else "not a known image format"
        raise DamagedImage(f"{path} cannot be read ({cause}). Replace or remove it.") from None


def _too_large(path: Path, limit: str) -> InputError:
    return InputError(f"{path} has more than the limit of {limit}. Scale it down, or remove it.")
