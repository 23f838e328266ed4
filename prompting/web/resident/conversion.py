"""Decodes an upload and encodes it again, so that only its samples or pixels are stored.

It runs in a child process, since the decoders are large and their input is untrusted.
"""

import io
from pathlib import Path

lazy import av
lazy import numpy as np
lazy from PIL import Image, ImageOps

from prompting.errors import PromptingError
from prompting.formatting import _
from prompting.home.atomic_write import write_atomically
from prompting.journal.media_store import MediaKind

MAX_RECORDING_SECONDS = 60
SAMPLE_RATE, BIT_RATE = 44_100, 64_000
LEADING_SILENCE_SECONDS = 0.3
"""A speaker that wakes from standby drops the start of a sound."""
MIN_PEAK, TARGET_PEAK = 0.01, 0.9
CONTAINER_FORMATS = "aac,amr,caf,flac,matroska,mov,mp3,ogg,wav"
"""FFmpeg's demuxers. Playlist formats are excluded, since they open other files and URLs."""
PICTURE_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF")
MAX_PICTURE_SIZE = (1600, 1600)
MAX_DECODED_PIXELS = 40_000_000


def convert_upload(source: Path, target: Path, kind: MediaKind) -> int:
    """Store `source` as `target`, and return its size, or raise `PromptingError`.

    `source` is deleted in either case, since it still has its metadata.
    """
    try:
        content = (
            encode_recording(source) if kind is MediaKind.RECORDING else encode_picture(source)
        )
        write_atomically(target, content, 0o600)
    except OSError as error:
        raise PromptingError(
            _("The file could not be saved: {reason}.", reason=error.strerror)
        ) from None
    finally:
        source.unlink(missing_ok=True)
    return len(content)


def encode_recording(source: Path) -> bytes:
    """Return the audio of `source`, which may be a video, as mono MP3 at a uniform peak level."""
    samples = _decode_samples(source)
    if (peak := np.abs(samples).max(initial=0)) < MIN_PEAK:
        raise PromptingError(_("Nothing can be heard in this recording. Please record it again."))
    silence = np.zeros(round(LEADING_SILENCE_SECONDS * SAMPLE_RATE))
    samples = np.concatenate([silence, samples * (TARGET_PEAK / peak)]).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    output = io.BytesIO()
    with av.open(output, "w", "mp3", options={"id3v2_version": "0"}) as container:
        stream = container.add_stream("mp3", SAMPLE_RATE, layout="mono", bit_rate=BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return output.getvalue()


def encode_picture(source: Path) -> bytes:
    """Return `source` as an upright JPEG that fits `MAX_PICTURE_SIZE`."""
    try:
        with Image.open(source, formats=PICTURE_FORMATS) as image:
            image.draft("RGB", MAX_PICTURE_SIZE)
            if image.width * image.height > MAX_DECODED_PIXELS:
                raise Image.DecompressionBombError
            image.thumbnail(MAX_PICTURE_SIZE)
            pixels = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise PromptingError(_("This picture has too many pixels. Choose a smaller one.")) from None
    except OSError, ValueError, SyntaxError:
        raise PromptingError(
            _("This file cannot be read as a picture. Use a JPEG, PNG, WebP or AVIF photo.")
        ) from None
    picture = Image.new("RGB", pixels.size, "white")  # a new image inherits no metadata
    picture.paste(pixels, mask=pixels)
    output = io.BytesIO()
    picture.save(output, "JPEG", quality=85)
    return output.getvalue()


def _decode_samples(source: Path) -> np.ndarray:
    resampler = av.AudioResampler("fltp", "mono", SAMPLE_RATE)
    chunks, sample_count = [np.zeros(0)], 0
    options = {"format_whitelist": CONTAINER_FORMATS, "protocol_whitelist": "none"}
    try:
        with (
            source.open("rb") as file,
            av.open(file, "r", options=options) as container,
        ):
            for frame in container.decode(container.streams.audio[0]):
                for resampled in resampler.resample(frame):
                    chunks.append(resampled.to_ndarray()[0])
                    sample_count += resampled.samples
                if sample_count > MAX_RECORDING_SECONDS * SAMPLE_RATE:
                    raise PromptingError(
                        _(
                            "A recording may last {seconds} seconds at most.",
                            seconds=MAX_RECORDING_SECONDS,
                        )
                    )
    except av.FFmpegError, IndexError, ValueError:
        raise PromptingError(
            _("No sound can be read from this file. Use a voice recording or a short video.")
        ) from None
    return np.nan_to_num(np.concatenate(chunks), posinf=0, neginf=0)
