from io import BytesIO

import pytest
from PIL import Image

from conversations.inbound import photos
from conversations.models import Message, Photo
from tests.channels.drivers import build_image_bytes


@pytest.fixture
def store_photo(db):
    def store_photo(data):
        photo = Photo.objects.create(message=Message.objects.create())
        photos.store_photo(photo, data)
        return Photo.objects.get(pk=photo.pk)

    return store_photo


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "HEIF"])
def test_every_image_format_is_stored_as_jpeg(store_photo, kind):
    with Image.open(store_photo(build_image_bytes(kind)).file.path) as image:
        assert (image.format, image.size) == ("JPEG", (40, 30))


def test_photo_is_rotated_upright_and_metadata_is_removed(store_photo):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Camera"
    with Image.open(store_photo(build_image_bytes("JPEG", exif=exif)).file.path) as image:
        assert (image.size, dict(image.getexif())) == ((30, 40), {})


def test_photo_is_downscaled_for_model(store_photo):
    assert Image.open(BytesIO(photos.encode_jpeg_for_model(store_photo(build_image_bytes(size=(3136, 100)))))).size == (
        1568,
        50,
    )


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: b"<svg onload='x'/>", "not a picture"),
        (lambda: build_image_bytes(size=(400, 400))[:200], "not a picture"),
        (lambda: bytes(photos.MAX_PHOTO_BYTES + 1), "larger than 20 MB"),
        (lambda: build_image_bytes(size=(1001, 1000)), "more than 1 million pixels"),
    ],
)
def test_file_over_limits_is_rejected_with_reason(store_photo, monkeypatch, make, error):
    monkeypatch.setattr(photos, "MAX_PIXELS", 1_000_000)
    photo = store_photo(make())
    assert photo.status == "failed" and error in photo.error and not photo.file
