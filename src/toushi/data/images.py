"""Turn an image file of any size and mode into a square of upright RGB pixels."""

import statistics
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from toushi.data.sampling import chunks, sample
from toushi.errors import InputError

MOST_PIXELS = 120_000_000
LARGEST_DEFAULT_SIZE = 64
BACKGROUND = "white"
# Pillow knows others, such as EPS, that it opens by running another program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)


class DamagedImage(InputError):
    """One file cannot be decoded. Training can go on without it."""


def read_image(path: Path, size: int, *, exact: bool = False) -> np.ndarray:
    """(size, size, 3) bytes. The whole picture is squeezed in, so nothing is cut off.

    Unless `exact`, a large JPEG is decoded at a fraction of its size, which is far faster.
    """
    with _opened(path) as file:
        if not exact:
            file.draft(None, (2 * size, 2 * size))
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white
        brightest = 1.0 if image.mode == "F" else 65535
        image = Image.fromarray((np.asarray(image) * (255 / brightest)).round().clip(0, 255))
    if image.has_transparency_data:
        backing = Image.new("RGBA", image.size, BACKGROUND)
        image = Image.alpha_composite(backing, image.convert("RGBA"))
    return np.array(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))


def typical_size(paths: Sequence[Path]) -> int:
    """The side to train at: that of a middling picture, if a laptop can afford it."""
    sides = []
    for path in sample(paths, 100):
        with suppress(DamagedImage), _opened(path) as image:
            sides.append(max(image.size))
    return min(max(statistics.median_low(sides or [0]), 8), LARGEST_DEFAULT_SIZE)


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
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(threads) as pool:
        for pixels in pool.map(decode, chunks(range(len(paths)), 32)):
            file.write(pixels.tobytes())
        file.flush()
        mapped = np.memmap(file, np.uint8, "r", shape=(len(paths), size, size, 3))
    return np.asarray(mapped), faults


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = InputError(
        f"{path} has more than the limit of {MOST_PIXELS:,} pixels. Scale it down, or remove it."
    )
    if not path.is_file():
        raise InputError(f"{path}: no such image file. Check the spelling and the current folder.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the limit
            image = Image.open(path, formats=FORMATS)
        with image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except _DAMAGE as error:
        known = not isinstance(error, Image.UnidentifiedImageError)
        cause = (getattr(error, "strerror", None) or error) if known else "not a known image format"
        raise DamagedImage(f"{path} cannot be read ({cause}). Replace or remove it.") from None
