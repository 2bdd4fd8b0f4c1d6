"""Encoding a frame."""

import io

import png
from PIL import Image

from ..settings import ImageFormat
from .game import Pixels


def encode(pixels: Pixels, image_format: ImageFormat) -> bytes:
    encoded = io.BytesIO()
    height, width, _ = pixels.shape
    if image_format == "jpeg":
        Image.fromarray(pixels).save(encoded, "jpeg", quality=90)
    else:
        # Pillow always filters the rows. Doom has few colours, and without filters its PNG is smaller and far quicker.
        rows = map(bytes, pixels.reshape(height, -1))
        png.Writer(width, height, greyscale=False, compression=1).write_packed(encoded, rows)  # pyright: ignore
    return encoded.getvalue()
