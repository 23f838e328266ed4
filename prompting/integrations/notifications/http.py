"""HTTP requests to a secret URL. No error or log line contains the URL."""

import logging
from typing import Any

import requests

from prompting.errors import PromptingError
from prompting.formatting import _

TIMEOUT = 10.0
MAX_RESPONSE_BYTES = 2**20
NO_RESPONSE_ERROR = _("the server does not answer")

# These libraries log the URLs that they are given.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())


def describe_status(status_code: int) -> str:
    """Return the meaning of an HTTP error `status_code`, for the carer who entered the URL."""
    if status_code in (401, 403):
        return _(
            "the server refuses the token or password in the address (HTTP {code})",
            code=status_code,
        )
    if status_code == 429:
        return _("the server takes no more messages for now (HTTP 429)")
    if status_code >= 500:
        return _("the server has a fault (HTTP {code})", code=status_code)
    return _("the server refuses the message; check the address (HTTP {code})", code=status_code)


def send_request(method: str, url: str, **options: Any) -> bytes:
    """Return the response body, truncated near `MAX_RESPONSE_BYTES`, or raise `PromptingError`."""
    try:
        with requests.request(method, url, timeout=TIMEOUT, stream=True, **options) as response:
            if not response.ok:
                raise PromptingError(describe_status(response.status_code))
            body = b""
            for chunk in response.iter_content(2**16):
                body += chunk
                if len(body) >= MAX_RESPONSE_BYTES:
                    break
            return body
    except requests.exceptions.SSLError:
        raise PromptingError(_("the server's certificate is not trusted")) from None
    except requests.RequestException:
        raise PromptingError(NO_RESPONSE_ERROR) from None
