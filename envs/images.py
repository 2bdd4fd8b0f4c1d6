"""Encoding a frame."""

import hashlib
import io
import struct
import zlib

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .core import Frame
from .settings import ImageFormat

Pixels = NDArray[np.uint8]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB_8_BITS = bytes([8, 2, 0, 0, 0])
_NO_FILTER = 0


def encode(pixels: Pixels, image_format: ImageFormat) -> bytes:
    encoded = io.BytesIO()
    height, width, _ = pixels.shape
    if image_format == "jpeg":
        Image.fromarray(pixels).save(encoded, "jpeg", quality=90)
    else:
        # Pillow always filters the rows. With a game's few colours, a PNG is smaller and far quicker without that.
        rows = np.hstack([np.full((height, 1), _NO_FILTER, np.uint8), pixels.reshape(height, -1)])
        header = struct.pack("!2I", width, height) + _RGB_8_BITS
        encoded.write(_SIGNATURE)
        for chunk in (b"IHDR" + header, b"IDAT" + deflate.zlib_compress(rows.data, 1), b"IEND"):
            encoded.write(struct.pack("!I", len(chunk) - 4) + chunk + struct.pack("!I", zlib.crc32(chunk)))
    return encoded.getvalue()


def frame_of(pixels: Pixels, image_format: ImageFormat) -> Frame:
    pixels = np.ascontiguousarray(pixels)
    return Frame(encode(pixels, image_format), image_format, hashlib.sha256(pixels.data).hexdigest())
