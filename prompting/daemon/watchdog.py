"""Sends systemd keep-alives from the event loop, so that it restarts a daemon that hangs."""

import asyncio
import os
import socket
from contextlib import suppress


def ping_watchdog(loop: asyncio.AbstractEventLoop) -> None:
    """Send WATCHDOG=1 now and periodically, as sd_notify(3) describes, if systemd expects it."""
    address, timeout_text = os.environ.get("NOTIFY_SOCKET"), os.environ.get("WATCHDOG_USEC", "")
    if not (address and timeout_text.isdecimal() and int(timeout_text)):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.setblocking(False)
        systemd.sendto(b"WATCHDOG=1", f"\0{address[1:]}" if address[0] == "@" else address)
    loop.call_later(int(timeout_text) / 1e6 / 4, ping_watchdog, loop)
