"""The broker's address, credentials and TLS settings."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client

from prompting.errors import PromptingError

PASSWORD_VARIABLE = "PROMPTING_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}

_STRICT_VERIFY_CODES = range(78, 95)  # OpenSSL's X509_V_ERR numbers for a malformed certificate
_CA_REPAIR_ADVICE = (
    "Python 3.13 and later check certificates strictly, and a CA made by Mosquitto's manual fails. "
    "Sign the CA again with its own key, and give the new file as --ca-file:\n"
    "  printf 'basicConstraints=critical,CA:TRUE\\nkeyUsage=critical,keyCertSign,cRLSign\\n"
    "subjectKeyIdentifier=hash\\n' > ca.ext\n"
    "  openssl x509 -in ca.crt -signkey ca.key -days 3650 -clrext -extfile ca.ext -out new-ca.crt"
)
_CERTIFICATE_ADVICE = (
    "Give the certificate of the broker's CA as --ca-file, and call the broker by a name that its "
    "own certificate holds."
)


@dataclass(frozen=True)
class Broker:
    """The parameters for connecting to a broker."""

    host: str
    port: int = PORTS["mqtt"]
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def from_url(
        cls,
        url: str,
        username: str | None = None,
        password_file: Path | None = None,
        ca_file: Path | None = None,
    ) -> Broker:
        """Parse `mqtt://[USER@]HOST[:PORT]`, or `mqtts://` for TLS.

        The password comes from `password_file`, or else from the environment.
        """
        format_hint = "expected mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS"
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port = parts.port
            (parts.hostname or "").encode("idna")
        except ValueError as error:
            raise PromptingError(f"bad broker address ({error}): {format_hint}") from error
        if parts.password is not None:
            raise PromptingError(
                "a password in the broker's address can be seen by every user of this machine: "
                f"put it in {PASSWORD_VARIABLE}, or use --password-file"
            )
        if parts.scheme not in PORTS or not parts.hostname or port == 0:
            raise PromptingError(f"bad broker address {url!r}: {format_hint}")
        if ca_file and parts.scheme != "mqtts":
            raise PromptingError("--ca-file is for TLS: start the broker's address with mqtts://")
        username = username or (parts.username and unquote(parts.username)) or None
        if password_file and not username:
            raise PromptingError("--password-file needs a user name: add --username")
        return cls(
            parts.hostname,
            port or PORTS[parts.scheme],
            username,
            _read_password(password_file),
            _create_tls_context(ca_file) if parts.scheme == "mqtts" else None,
        )

    def configure_client(self, client: Client) -> Client:
        """Apply the credentials and TLS settings to `client`, and return it."""
        if self.username:
            client.username_pw_set(self.username, self.password)
        if self.tls:
            client.tls_set_context(self.tls)
        return client

    def describe_error(self, error: OSError) -> str:
        """Describe the connection failure `error` for the user."""
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = (
                _CA_REPAIR_ADVICE
                if error.verify_code in _STRICT_VERIFY_CODES
                else _CERTIFICATE_ADVICE
            )
            return f"certificate verify failed: {error.verify_message}. {advice}"
        return str(error) or "no MQTT answer; check the port, and whether it needs TLS"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _read_password(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get(PASSWORD_VARIABLE)
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise PromptingError(f"{file}: the password file is not UTF-8 text") from error


def _create_tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise PromptingError(f"{ca_file}: cannot read it as a PEM certificate: {error}") from error
