"""Placeholder images for the photos in demo messages."""

import io
from random import Random

from PIL import Image, ImageDraw

WALL_COLORS = ["#e8e2d6", "#dfe5e8", "#e6ded9", "#dde3d8"]
FLOOR_COLORS = ["#a9825a", "#8f8a84", "#b79c7a", "#77685a"]


def render_placeholder_image(random: Random) -> bytes:
    """Draw a sketch of a room with one area circled."""
    image = Image.new("RGB", (640, 480), random.choice(WALL_COLORS))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 350, 640, 480), fill=random.choice(FLOOR_COLORS))
    draw.rectangle((0, 338, 640, 350), fill="white")
    window, door = random.sample([50, 250, 450], 2)
    draw.rectangle((window, 80, window + 150, 240), fill="#bcd9ee", outline="white", width=8)
    draw.line((window + 75, 80, window + 75, 240), fill="white", width=6)
    draw.rectangle((door, 90, door + 120, 350), fill="#f6f3ee", outline="#cfc8bd", width=5)
    draw.ellipse((door + 96, 220, door + 108, 232), fill="#8d8578")
    x, y = random.randrange(60, 520), random.randrange(200, 390)
    draw.ellipse((x + 20, y + 20, x + 55, y + 42), fill="#6d5b48")
    draw.ellipse((x, y, x + 76, y + 62), outline="#d9412f", width=5)
    draw.text((14, 452), "Demo picture", fill="white", font_size=16)
    saved = io.BytesIO()
    image.save(saved, "JPEG")
    return saved.getvalue()
