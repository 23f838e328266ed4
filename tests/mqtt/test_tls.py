"""A CA created as in Mosquitto's manual, under Python's strict X.509 verification."""

import asyncio
import ssl
import subprocess

import pytest

from prompting.errors import PromptingError
from prompting.home import parse_home
from prompting.mqtt.broker import Broker
from prompting.mqtt.test_publisher import publish_test_message
from tests.brokers import MOSQUITTO_PATH, find_free_port, start_mosquitto
from tests.daemon.support import make_home_yaml

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
MANUAL_COMMANDS = f"""
openssl req -new -x509 -days 9 -extensions v3_ca {NEW_KEY} -subj /CN=ca -keyout ca.key -out ca.crt
openssl req -new {NEW_KEY} -subj /CN=localhost -keyout server.key -out server.csr
openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 9
"""


@pytest.mark.skipif(not MOSQUITTO_PATH, reason="Mosquitto is not installed")
def test_advice_for_rejected_ca_repairs_it(tmp_path):
    def run_shell(commands):
        subprocess.run(["sh", "-ec", commands], cwd=tmp_path, check=True, capture_output=True)

    def send_test_message(ca_file_name):
        broker = Broker.from_url(f"mqtts://localhost:{port}", ca_file=tmp_path / ca_file_name)
        broker.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        return asyncio.run(
            publish_test_message(broker, parse_home(make_home_yaml()), "Hello" * 9000, False)
        )

    run_shell(MANUAL_COMMANDS)
    port = find_free_port()
    files = [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"]
    with start_mosquitto(tmp_path, f"listener {port} 127.0.0.1", *files):
        with pytest.raises(PromptingError, match="Sign the CA again") as error_info:
            send_test_message("ca.crt")
        run_shell(str(error_info.value).partition("\n")[2])
        assert send_test_message("new-ca.crt") == ("prompting/flat/prompt", False)
