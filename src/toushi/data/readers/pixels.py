"""From an open picture of any size and mode to a square of upright RGB pixels."""

import struct
import warnings

import numpy as np
from PIL import ExifTags, Image

BACKGROUND = "white"
PIXELS_AT_ONCE = 2**21
_TURNS = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90"
UPRIGHT = {n: Image.Transpose[name] for n, name in enumerate(_TURNS.split(), 2)}  # by orientation


def square_pixels(image: Image.Image, size: int, exact: bool) -> np.ndarray:
    """Return (size, size, 3) bytes. The whole picture is squeezed in, so nothing is cut off.

    Unless `exact`, a large JPEG is decoded at a fraction of its size, which is far faster.
    """
    if not exact:
        image.draft(None, (2 * size, 2 * size))
    image.load()
    # Scaling goes across and then down. Going across a strip at a time gives the same pixels,
    # and never needs a second copy of the whole picture.
    narrow = Image.new("RGB", (size, image.height))
    rows = max(PIXELS_AT_ONCE // image.width, 1)
    for top in range(0, image.height, rows):
        strip = as_rgb(image.crop((0, top, image.width, min(top + rows, image.height))))
        narrow.paste(strip.resize((size, strip.height), Image.Resampling.BILINEAR), (0, top))
    square = narrow.resize((size, size), Image.Resampling.BILINEAR)
    turn = UPRIGHT.get(read_orientation(image))
    return np.array(square if turn is None else square.transpose(turn))


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white
        brightest = 1.0 if image.mode == "F" else 65535
        image = Image.fromarray((np.asarray(image) * (255 / brightest)).round().clip(0, 255))
    if image.has_transparency_data:
        backing = Image.new("RGBA", image.size, BACKGROUND)
        image = Image.alpha_composite(backing, image.convert("RGBA"))
    return image.convert("RGB")


def read_orientation(image: Image.Image) -> int:
    """Cameras and editors leave all kinds of faults in EXIF. None of them spoils the pixels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (ValueError, TypeError, SyntaxError, struct.error):
        return 1
