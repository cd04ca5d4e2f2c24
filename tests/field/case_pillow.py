"""Pillow 10.1.0 drops references when it renders text."""

import io
import sys

from PIL import Image, ImageDraw, ImageFont

mode, iterations = sys.argv[1], int(sys.argv[2])

font = ImageFont.load_default(14)


def badge(number):
    image = Image.new("RGB", (120, 24), "white")
    ImageDraw.Draw(image).text((2, 2), f"build {number:05}", font=font, fill="black")
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()


for number in range(iterations):
    badge(number)
