"""One authenticated WebSocket connection to Home Assistant. It does not reconnect."""

import asyncio
import json
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any
from urllib.parse import urlsplit

lazy from websockets.asyncio.client import ClientConnection, connect
lazy from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from prompting.errors import PromptingError
from prompting.formatting import _

CONNECT_TIMEOUT = 10.0
RESPONSE_TIMEOUT = 30.0
PING_INTERVAL = 10.0
MAX_MESSAGE_BYTES = 64 * 2**20

# The library's debug log would contain the token. An unregistered logger propagates nothing.
_NULL_LOGGER = logging.Logger("websockets", logging.CRITICAL + 1)
_CONNECTION_LOST = _("The connection to Home Assistant was lost. Check that it is running.")


class HomeAssistantError(PromptingError):
    """Its message is in whole sentences for the carer: the cause, and what to do."""


class AuthenticationError(HomeAssistantError):
    """The token was rejected. Home Assistant may ban an address that keeps retrying."""


class CommandError(HomeAssistantError):
    """Home Assistant returned the error `code` for a command."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(_("Home Assistant says: {message}.", message=message[:200].rstrip(".")))
        self.code = code


class Client:
    """Sends commands, and dispatches each subscription's events to its callback."""

    def __init__(self, socket: ClientConnection, url: str, token: str) -> None:
        self.url, self.token = url, token
        self._socket = socket
        self._command_ids = count(1)
        self._responses: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._callbacks: dict[int, Callable[[Any], None]] = {}
        self._reader_task = asyncio.create_task(self._read_messages())

    async def send_command(
        self, command_type: str, on_event: Callable[[Any], None] | None = None, **fields: Any
    ) -> Any:
        """Return the command's result. With `on_event`, the command is a subscription."""
        command_id = next(self._command_ids)
        self._responses[command_id] = asyncio.get_running_loop().create_future()
        if on_event:
            self._callbacks[command_id] = on_event
        try:
            await self._socket.send(json.dumps({"id": command_id, "type": command_type, **fields}))
            response = await self.wait_for(self._responses[command_id])
        except ConnectionClosed:
            raise HomeAssistantError(_CONNECTION_LOST) from None
        finally:
            del self._responses[command_id]
        if not response.get("success"):
            raise CommandError(str(response["error"]["code"]), str(response["error"]["message"]))
        return response.get("result")

    async def wait_for[Result](self, future: asyncio.Future[Result]) -> Result:
        """Return the result of `future`. Raise `HomeAssistantError` on a timeout or disconnect."""
        awaitables: list[asyncio.Future[Any]] = [future, self._reader_task]
        await asyncio.wait(
            awaitables, timeout=RESPONSE_TIMEOUT, return_when=asyncio.FIRST_COMPLETED
        )
        if future.done():
            return future.result()
        if self._reader_task.done():
            await self.wait_until_closed()
        raise HomeAssistantError(_("Home Assistant does not answer. Check that it is running."))

    async def wait_until_closed(self) -> None:
        """Raise `HomeAssistantError` when the connection closes."""
        await asyncio.shield(self._reader_task)
        raise HomeAssistantError(_CONNECTION_LOST)

    async def _read_messages(self) -> None:
        with suppress(ConnectionClosed):
            async for text in self._socket:
                message = json.loads(text)
                if message["type"] == "event":
                    self._callbacks[message["id"]](message["event"])
                elif response := self._responses.get(message["id"]):
                    response.set_result(message)


def get_websocket_url(url: str) -> str:
    """Return the API's URL for a browser's `url`. A `ws://` URL with a path is used unchanged."""
    parts = urlsplit(url)
    if parts.scheme.startswith("ws") and parts.path.strip("/"):
        return url
    return f"{'wss' if parts.scheme in ('https', 'wss') else 'ws'}://{parts.netloc}/api/websocket"


def get_http_url(url: str) -> str:
    """Return the base of the REST API's URLs, which in the app ends with /core."""
    parts = urlsplit(get_websocket_url(url))
    prefix = parts.path.removesuffix("/websocket").removesuffix("/api")
    return f"{'https' if parts.scheme == 'wss' else 'http'}://{parts.netloc}{prefix}"


@asynccontextmanager
async def open_client(url: str, token: str) -> AsyncIterator[Client]:
    """Connect to `url` and authenticate with `token`, or raise `HomeAssistantError`."""
    socket = await _open_socket(url)
    try:
        await _authenticate_socket(socket, url, token)
        yield Client(socket, url, token)
    finally:
        await socket.close()


async def _open_socket(url: str) -> ClientConnection:
    try:
        websocket_url = get_websocket_url(url)
        return await connect(
            websocket_url,
            host=urlsplit(websocket_url).hostname,  # so that no redirect sends the token elsewhere
            proxy=None,
            open_timeout=CONNECT_TIMEOUT,
            ping_interval=PING_INTERVAL,
            ping_timeout=PING_INTERVAL,
            close_timeout=1,
            max_size=MAX_MESSAGE_BYTES,
            compression=None,
            logger=_NULL_LOGGER,
        )
    except ssl.SSLCertVerificationError:
        advice = _("Its certificate is not trusted: use the name on it, or its http:// address.")
    except InvalidStatus as error:
        advice = _(
            "The answer was HTTP {status}. Check the address, and that it has started.",
            status=error.response.status_code,
        )
    except OSError, ValueError, WebSocketException:
        advice = _("Check the address, and that it is running.")
    raise HomeAssistantError(
        _("Home Assistant cannot be reached at {url}. {advice}", url=url, advice=advice)
    )


async def _authenticate_socket(socket: ClientConnection, url: str, token: str) -> None:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            message_type = json.loads(await socket.recv())["type"]
            if message_type == "auth_required":
                await socket.send(json.dumps({"type": "auth", "access_token": token}))
                message_type = json.loads(await socket.recv())["type"]
    except TimeoutError, ConnectionClosed, ValueError, LookupError, TypeError:
        message_type = ""
    if message_type == "auth_invalid":
        raise AuthenticationError(
            _(
                "Home Assistant refuses the token. Make a new long-lived access token there, on "
                "the Security tab of your profile, and give it in place of the old one."
            )
        )
    if message_type != "auth_ok":
        raise HomeAssistantError(
            _("What answers at {url} is not Home Assistant. Check the address.", url=url)
        )
