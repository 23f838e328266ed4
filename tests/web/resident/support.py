"""Generated media, a mock of the browser's sound output, and the accessibility check."""

import io
import secrets

import av
import numpy as np
from axe_playwright_python.sync_playwright import Axe
from PIL import ExifTags, Image

from tests.brokers import wait_until
from tests.browser import list_accessibility_violations

LOCATION = "Elm Street"
# Headless Chromium has no voices, so this supplies one local and one remote.
SOUND_RECORDER = """
window.sounds = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
window.voices = [
    {name: "remote", lang: "en", localService: false},
    {name: "local", lang: "en-GB", localService: true},
];
speechSynthesis.getVoices = () => voices;
speechSynthesis.speak = (utterance) => {
    if (utterance.text.trim()) sounds.push([utterance.voice.name, utterance.text]);
    utterance.onstart();
};
const startSource = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function () {
    sounds.push(["recording", Math.round(this.buffer.duration)]);
    startSource.call(this);
};
"""


def create_recording(seconds=2, amplitude=0.2, container_format="mp4", codec="aac", rate=16_000):
    """Return a tone, with a location in its metadata, as a phone's recorder writes."""
    samples = amplitude * np.sin(np.arange(seconds * rate) * 2 * np.pi * 440 / rate)
    frame = av.AudioFrame.from_ndarray(samples[None].astype("float32"), "fltp", "mono")
    frame.sample_rate = rate
    output = io.BytesIO()
    with av.open(output, "w", container_format) as container:
        container.metadata["title"] = LOCATION
        stream = container.add_stream(codec, rate, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return output.getvalue()


def create_photo(size=(2000, 1000)):
    """Return a JPEG of noise, which its EXIF data rotate by 90 degrees and locate."""
    noise = np.random.default_rng(0).integers(0, 255, (size[1] // 8, size[0] // 8, 3), "uint8")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = LOCATION.encode()
    output = io.BytesIO()
    Image.fromarray(noise).resize(size).save(output, "JPEG", exif=exif, comment=LOCATION)
    return output.getvalue()


def upload_file(client, path, kind, content):
    """Upload `content` in one chunk with the Flask `client`, and return the error or None."""
    query = {"kind": kind, "upload": secrets.token_hex(8), "offset": 0, "size": len(content)}
    url, content_type = f"{path}/upload", "application/octet-stream"
    result = client.post(url, query_string=query, data=content, content_type=content_type).json

    def get_final_result():
        status = client.get(url, query_string=query).json
        return status != {"is_finished": False} and status

    return (result or wait_until(get_final_result)).get("error")


def assert_display_is_accessible(page):
    """Check WCAG 2.2 AA, and that axe measured AAA contrast for every text on `page`."""
    assert list_accessibility_violations(page) == []
    results = Axe().run(page, options={"runOnly": ["color-contrast-enhanced"]}).response
    assert results["passes"] and results["violations"] + results["incomplete"] == []
