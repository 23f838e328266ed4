"""Recordings and pictures: their upload, conversion, access and use."""

import io
import os
import time

import av
import pytest
from PIL import Image
from playwright.sync_api import expect

from prompting.daemon.commands import SendPrompt
from prompting.engine.policy.recordable import Utterance
from prompting.errors import PromptingError
from prompting.home import parse_home
from prompting.journal.media_store import UNUSED_RETENTION, MediaKind
from prompting.web.app import create_app
from prompting.web.keys import Grant, Keys, Role
from prompting.web.resident.conversion import convert_upload
from prompting.web.resident.uploads import CHUNK_BYTES, MAX_PARTIAL_UPLOADS
from tests.browser import (
    is_visible_without_scrolling,
    is_within_phone_width,
    list_accessibility_violations,
)
from tests.web.daemon_support import KETTLE_PROMPT, find_button, run_daemon
from tests.web.resident.support import (
    LOCATION,
    SOUND_RECORDER,
    assert_display_is_accessible,
    create_photo,
    create_recording,
    upload_file,
)

KETTLE = Utterance(KETTLE_PROMPT, "tea", "boil")
KETTLE_PATH = f"/one/voice/{KETTLE.key}"
PLAYLIST = b"ffconcat version 1.0\nfile other.mp3\n"

TWO_MEAL_HOME = """
name: flat
zone: UTC
sensors:
  kitchen: {kind: motion, room: kitchen}
routines:
  lunch: {rooms: [kitchen], window: 12:00-14:00, meal: true}
  supper: {rooms: [kitchen], window: 17:00-19:00, meal: true}
"""


def create_client(live, state_directory, role, home="one"):
    keys = Keys(state_directory)
    client = create_app(live.daemon.homes, keys).test_client()
    client.get(f"/{home}/resident?key={keys.create_link_key(Grant(home, role))}")
    return client


def convert_content(directory, content, kind):
    (source := directory / "upload.part").write_bytes(content)
    try:
        convert_upload(source, directory / "result", kind)
    finally:
        assert not source.exists()
    return (directory / "result").read_bytes()


def choose_file(tab, button, content):
    with tab.expect_file_chooser() as chooser:
        find_button(tab, button).click()
    chooser.value.set_files({"name": "file", "mimeType": "", "buffer": content})


def test_carer_adds_a_voice_and_a_photo_and_the_tablet_plays_them(live, tab):
    tab.add_init_script(SOUND_RECORDER + "delete Navigator.prototype.mediaDevices;")  # as over HTTP
    live.open_view(tab, "voice")
    assert is_within_phone_width(tab) and list_accessibility_violations(tab) == []
    tab.get_by_role("link", name=KETTLE_PROMPT).click()
    choose_file(tab, "Take a photo", b"not a photo")
    expect(tab.locator("#status-jpg")).to_contain_text("cannot be read as a picture")
    photo = create_photo()
    assert len(photo) > 2 * CHUNK_BYTES
    choose_file(tab, "Take a photo", photo)
    expect(tab.get_by_role("img")).to_be_visible()
    choose_file(tab, "Record", create_recording())
    expect(find_button(tab, "Remove the recording")).to_be_visible()
    assert is_within_phone_width(tab) and list_accessibility_violations(tab) == []

    tab.goto(live.get_sign_in_link(Role.RESIDENT))
    tab.locator("main").click()
    live.start_stalled_activity()
    expect(tab.get_by_role("img", name=KETTLE_PROMPT)).to_be_visible()
    assert is_visible_without_scrolling(tab.locator("#done"))
    assert_display_is_accessible(tab)
    tab.wait_for_function("() => sounds.length")
    assert tab.evaluate("sounds") == [["recording", 2]]

    live.handle.media.get_path(KETTLE.key, MediaKind.RECORDING).write_bytes(b"corrupt")
    live.handle.execute_command(SendPrompt(activity="tea", step="boil"))
    tab.wait_for_function("() => sounds.length > 1")
    assert tab.evaluate("sounds")[1:] == [["local", KETTLE_PROMPT]]


def test_files_are_served_only_to_their_home_and_with_their_prompt(live, tmp_path):
    carer, resident = (create_client(live, tmp_path, role) for role in (Role.CARER, Role.RESIDENT))
    assert "medicine" in carer.post("/one/voice", data={"text": "Take your pills."}).text
    assert "safety check" in carer.post("/one/voice", data={"text": "Please check the hob."}).text
    path = carer.post("/one/voice", data={"text": " Hello, Mum. "}).location
    assert upload_file(carer, path, "mp3", create_recording()) is None
    with carer.get(f"{path}/file?kind=mp3") as response:
        assert (response.mimetype, response.cache_control.no_store) == ("audio/mpeg", True)
    other_carer = create_client(live, tmp_path, Role.CARER, "two")
    for client in (resident, other_carer, carer.application.test_client()):
        assert client.get(f"{path}/file?kind=mp3").status_code == 401

    def get_status_code(prompt):
        with resident.get(f"/one/prompt/file?kind=mp3&id={prompt.id}") as response:
            return response.status_code

    first_prompt = live.handle.execute_command(SendPrompt("Hello, Mum."))
    assert get_status_code(first_prompt) == 200
    second_prompt = live.handle.execute_command(SendPrompt("Hello, Dad."))
    assert get_status_code(first_prompt) == get_status_code(second_prompt) == 404
    carer.post(f"{path}/remove")
    assert list(live.handle.media.directory.iterdir()) == []


def test_prompts_with_the_same_text_are_labelled_with_their_rules(broker, tmp_path):
    with run_daemon(broker, tmp_path, parse_home(TWO_MEAL_HOME)) as live:
        page = create_client(live, tmp_path, Role.CARER, "flat").get("/flat/voice").text
    assert page.count("something to eat") == 2
    assert "Lunch ·" in page and "Supper ·" in page


def test_invalid_and_abandoned_uploads_are_bounded(live, tmp_path):
    carer, media = create_client(live, tmp_path, Role.CARER), live.handle.media

    def send_chunk(path=KETTLE_PATH, **overrides):
        query = {"kind": "jpg", "upload": "0" * 16, "offset": 0, "size": 10} | overrides
        options = {"query_string": query, "content_type": "application/octet-stream"}
        return carer.post(f"{path}/upload", data=b"12345", **options).json.get("error", "")

    assert "40 MB at most" in send_chunk(size=41_000_000)
    assert "interrupted" in send_chunk(offset=5)
    assert "interrupted" in send_chunk(size=4)
    assert "hexadecimal" in send_chunk(upload="../one")
    assert "no longer used" in send_chunk(f"/one/voice/{Utterance('Old words.', 'tea').key}")
    assert not any(send_chunk(upload=f"{index:016x}") for index in range(10))
    assert len(list(media.directory.iterdir())) == MAX_PARTIAL_UPLOADS

    used, unused, recently_unused = (
        media.get_path(key, MediaKind.RECORDING) for key in (KETTLE.key, "old", "recent")
    )
    used.touch(), unused.touch()
    for path in media.directory.iterdir():
        os.utime(path, (0, time.time() - UNUSED_RETENTION - 1))
    recently_unused.touch()
    live.handle.prune_media()
    assert set(media.directory.iterdir()) == {used, recently_unused}


@pytest.mark.parametrize(("container_format", "codec"), [("mp4", "aac"), ("webm", "libopus")])
def test_recording_is_normalised_and_loses_its_metadata(tmp_path, container_format, codec):
    original = create_recording(1, 0.05, container_format, codec)
    result = convert_content(tmp_path, original, MediaKind.RECORDING)
    assert LOCATION.encode() in original and LOCATION.encode() not in result
    with av.open(io.BytesIO(result)) as container:
        assert container.format.name == "mp3"
        assert 0.7 < max(frame.to_ndarray().max() for frame in container.decode(audio=0)) <= 1


def test_picture_is_upright_and_loses_its_metadata(tmp_path):
    original = create_photo()
    result = convert_content(tmp_path, original, MediaKind.PICTURE)
    assert original.count(LOCATION.encode()) == 2 and LOCATION.encode() not in result
    picture = Image.open(io.BytesIO(result))
    assert (picture.size, dict(picture.getexif())) == ((800, 1600), {})


def create_huge_png():
    Image.new("1", (7000, 7000)).save(output := io.BytesIO(), "PNG")
    return output.getvalue()


@pytest.mark.parametrize(
    ("kind", "create_content", "message"),
    [
        ("mp3", lambda: create_recording(amplitude=0), "Nothing can be heard"),
        ("mp3", lambda: create_recording(61, 0.2, "wav", "pcm_s16le", 8000), "60 seconds at most"),
        ("mp3", lambda: create_photo((80, 80)), "No sound can be read"),
        ("mp3", lambda: PLAYLIST, "No sound can be read"),
        ("jpg", lambda: create_photo((400, 400))[:2000], "cannot be read as a picture"),
        ("jpg", lambda: b"<svg xmlns='http://www.w3.org/2000/svg'/>", "cannot be read"),
        ("jpg", create_huge_png, "too many pixels"),
    ],
)
def test_unusable_file_is_rejected_and_replaces_nothing(tmp_path, kind, create_content, message):
    (tmp_path / "result").write_bytes(b"previous")
    with pytest.raises(PromptingError, match=message):
        convert_content(tmp_path, create_content(), MediaKind(kind))
    assert (tmp_path / "result").read_bytes() == b"previous"
