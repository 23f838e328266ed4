"""A mock of Home Assistant's WebSocket, text-to-speech and media APIs, on loopback.

The tests in this directory also run against the real one where it is installed, which keeps the
two consistent. They share this interface:

    with MockHomeAssistant() as hass:
        hass.url, hass.token
        hass.set("binary_sensor.hall_motion", "on")     # or .remove(entity)
        hass.utterances             # [(speaker, text)]
        hass.played_recordings      # [(speaker, audio)]
        hass.media_files            # the uploads that have not been removed
        hass.pushed     # [{"title": ..., "message": ..., "data": {"actions": [{"action": ...}]}}]
        hass.press_button(action)
        hass.stop(); hass.start()
"""

import io
import json
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from socket import MSG_PEEK

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve
from werkzeug.formparser import parse_form_data

from tests.brokers import find_free_port
from tests.integrations.home_assistant import household

PLAY_MEDIA_FEATURE = 512


class CommandError(Exception):
    pass


class HttpHandler(BaseHTTPRequestHandler):
    """Serves a voice's audio, and receives uploads. Its `server` is the `MockHomeAssistant`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/tts_get_url":
            self._send_body(200, json.dumps({"path": "/api/tts_proxy/token.mp3"}).encode())
        elif not self.server.is_admin:
            self._send_body(401, b"")
        else:
            environ = {"CONTENT_TYPE": self.headers["Content-Type"], "wsgi.input": io.BytesIO(body)}
            _, form, files = parse_form_data(environ | {"CONTENT_LENGTH": str(len(body))})
            with closing(files["file"]) as file:
                self.server.media_files[f"{form['media_content_id']}/{file.filename}"] = file.read()
            self._send_body(200, b"{}")

    def do_GET(self):
        self._send_body(*((500, b"") if self.server.is_voice_stopped else (200, b"audio")))

    def _send_body(self, status_code, body):
        self.send_response(status_code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockHomeAssistant:
    token = "stand-in-token"

    def __init__(self):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.utterances, self.pushed = [], []
        self.played_recordings, self.media_files = [], {}
        self.pushes_fail, self.is_admin, self.has_history = False, True, True
        self._states, self._attributes, self._rooms = {}, {}, {}
        self._history, self._log_entries = [], []
        self._sockets, self._subscriptions = set(), []
        self._lock = threading.RLock()
        for entity, (state, attributes) in household.build_initial_states().items():
            self.add_entity(entity, state, household.SENSORS[entity][1], **attributes)
        for entity, room in household.SPEAKERS.items():
            name = f"{room} speaker"
            self.add_entity(
                entity, "idle", room, friendly_name=name, supported_features=PLAY_MEDIA_FEATURE
            )
        self.add_entity(household.TELEVISION, "idle", "Kitchen", supported_features=0)
        self.add_entity(household.VOICE, "unknown", friendly_name="Voice")

    @property
    def is_voice_stopped(self):
        return self._states.get(household.VOICE_SERVER, {}).get("s") == "stopped"

    def add_entity(self, entity, state, room="", **attributes):
        """Create an entity. Only the stand-in supports this."""
        self._attributes[entity], self._rooms[entity] = attributes, room
        self.set(entity, state)

    def insert_history(self, timestamp, entity, state):
        """Insert a change into the history. Only the stand-in supports this."""
        self._history.append((timestamp, entity, state))

    def set(self, entity, state):
        with self._lock:
            previous, now = self._states.get(entity), time.time()
            if not previous or previous["s"] != state:
                fields = self._states[entity] = {"s": state, "lc": now}
                self.insert_history(now, entity, state)
                change = {"c": {entity: {"+": fields}}}
                self._emit_event(entity, change if previous else self._build_snapshot([entity]))

    def set_attributes(self, entity, **attributes):
        with self._lock:
            self._attributes[entity] |= attributes
            self._emit_event(entity, {"c": {entity: {"+": {"a": attributes}}}})

    def remove(self, entity):
        with self._lock:
            del self._states[entity]
            self._emit_event(entity, {"r": [entity]})

    def press_button(self, action):
        self._emit_event("mobile_app_notification_action", {"data": {"action": action}})

    def start(self):
        self._server = serve(
            self._serve_client, "127.0.0.1", self.port, create_connection=self._create_connection
        )
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def _create_connection(self, socket, *args, **kwargs):
        """Serve plain HTTP on the WebSocket port. `serve` closes `socket` if this raises."""
        if socket.recv(12, MSG_PEEK) in (b"POST /api/tt", b"GET /api/tts", b"POST /api/me"):
            HttpHandler(socket, socket.getpeername(), self)
            raise ConnectionAbortedError("the request was not a WebSocket handshake")
        return ServerConnection(socket, *args, **kwargs)

    def stop(self):
        """Close every connection. Unlike the real one, it goes on recording history."""
        self._server.shutdown()
        self._thread.join()
        for socket in list(self._sockets):
            socket.close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _build_snapshot(self, entities):
        return {
            "a": {
                entity: self._states[entity] | {"a": self._attributes.get(entity, {})}
                for entity in entities
                if entity in self._states
            }
        }

    def _emit_event(self, subject, event):
        for socket, command_id, subjects in list(self._subscriptions):
            if subject in subjects:
                with suppress(ConnectionClosed):
                    socket.send(json.dumps({"id": command_id, "type": "event", "event": event}))

    def _serve_client(self, socket):
        self._sockets.add(socket)
        with suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "auth_required"}))
            is_authenticated = json.loads(socket.recv())["access_token"] == self.token
            socket.send(json.dumps({"type": "auth_ok" if is_authenticated else "auth_invalid"}))
            while is_authenticated:
                command = json.loads(socket.recv())
                with self._lock:
                    self._handle_command(socket, command)
        self._sockets.discard(socket)

    def _handle_command(self, socket, command):
        command_id = command["id"]
        try:
            response = {"success": True, "result": self._execute_command(command)}
        except CommandError as error:
            response = {"success": False, "error": {"code": str(error), "message": str(error)}}
        socket.send(json.dumps({"id": command_id, "type": "result"} | response))
        if command["type"] == "subscribe_entities":
            snapshot = self._build_snapshot(command["entity_ids"])
            socket.send(json.dumps({"id": command_id, "type": "event", "event": snapshot}))
            self._subscriptions.append((socket, command_id, command["entity_ids"]))
        elif command["type"] == "subscribe_events" and self.is_admin:
            self._subscriptions.append((socket, command_id, [command["event_type"]]))

    def _execute_command(self, command):
        match command["type"]:
            case "subscribe_events" | "system_log/list" if not self.is_admin:
                raise CommandError("unauthorized")
            case "subscribe_entities" | "subscribe_events":
                return None
            case "system_log/list":
                return self._log_entries
            case "get_config":
                return {"version": "stand-in", "time_zone": household.ZONE, "language": "en"}
            case "get_services":
                return {"notify": {household.PHONE: {}, "send_message": {}}, "tts": {"speak": {}}}
            case "get_states":
                return [
                    {"entity_id": entity, "state": fields["s"], "attributes": fields["a"]}
                    for entity, fields in self._build_snapshot(self._states)["a"].items()
                ]
            case "config/area_registry/list":
                return [{"area_id": room, "name": room} for room in {*self._rooms.values()} - {""}]
            case "config/device_registry/list":
                parent_id = household.get_device_id(household.CHILD_ENTITY)
                return [
                    {"id": parent_id, "area_id": self._rooms[household.CHILD_ENTITY]},
                    {"id": "child", "area_id": None, "parent_device_id": parent_id},
                ]
            case "config/entity_registry/list":
                return [self._build_registry_entry(entity) for entity in self._rooms]
            case "history/history_during_period" if self.has_history:
                return self._query_history(command)
            case "media_source/browse_media":
                ids = [
                    id
                    for id in self.media_files
                    if id.startswith(f"{command['media_content_id']}/")
                ]
                return {"children": [{"media_content_id": id, "can_play": True} for id in ids]}
            case "media_source/local_source/remove":
                del self.media_files[command["media_content_id"]]
                return None
            case "call_service" if command["service"] == "play_media":
                audio = self.media_files[command["service_data"]["media_content_id"]]
                self.played_recordings.append((command["target"]["entity_id"], audio))
                return None
            case "call_service":
                action = command["domain"], command["service"]
                return self._call_service(action, command["service_data"])
        raise CommandError("unknown_command")

    def _build_registry_entry(self, entity):
        if entity == household.CHILD_ENTITY:
            return {"entity_id": entity, "area_id": None, "device_id": "child"}
        device_id = household.get_device_id(entity)
        return {"entity_id": entity, "area_id": self._rooms[entity], "device_id": device_id}

    def _query_history(self, command):
        start, end = (
            datetime.fromisoformat(command.get(key, "3000-01-01T00:00Z")).timestamp()
            for key in ("start_time", "end_time")
        )
        rows = {}
        for timestamp, entity, state in sorted(self._history):
            if entity in command["entity_ids"] and timestamp <= start:
                rows[entity] = [{"s": state, "lu": start}]
            elif entity in command["entity_ids"] and timestamp < end:
                rows.setdefault(entity, []).append({"s": state, "lu": timestamp})
        return rows

    def _call_service(self, action, data):
        if action == ("tts", "speak"):
            speakers = data["media_player_entity_id"]
            if household.TELEVISION in speakers:
                raise CommandError("service_validation_error")
            self.utterances += [(speaker, data["message"]) for speaker in speakers]
        elif action != ("notify", household.PHONE):
            raise CommandError("not_found")
        elif self.pushes_fail:
            logger_name = "homeassistant.components.mobile_app.notify"
            self._log_entries.append({"name": logger_name, "timestamp": time.time()})
        else:
            self.pushed.append(data)
