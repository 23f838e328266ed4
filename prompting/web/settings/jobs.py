"""Run one function call in a child process that then exits.

The analysis of a home's history takes seconds and needs numpy. In the daemon's process it would
delay prompts, and its memory would never be released. `ProcessPoolExecutor` is not used because it
leaves a resource tracker running beside the daemon, and its worker outlives a killed daemon.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from prompting.errors import PromptingError
from prompting.formatting import _

JOB_TIMEOUT = 600.0
_CHILD_LOCK = threading.Lock()
"""A small computer has memory for one child process, however many homes request one."""
_FAILURE_MESSAGE = _(
    "This could not be worked out. The computer may be short of memory; try again."
)

log = logging.getLogger(__name__)


class Job[Result]:
    """Starts `call` at once. When `is_done`, it has a `result`, or an `error` for the user."""

    def __init__(self, call: Callable[[], Result]) -> None:
        """`call` and its result must be picklable, as a `partial` of a module's function is."""
        self.started_at = time.time()
        self.result: Result | None = None
        self.error = ""
        self._request = pickle.dumps(call)
        self._is_cancelled = False
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._run_job, name="job", daemon=True)
        self._thread.start()

    @property
    def is_done(self) -> bool:
        """Whether the child process has exited."""
        return not self._thread.is_alive()

    def cancel_job(self) -> None:
        """Kill the child process, or prevent it from starting."""
        self._is_cancelled = True
        if self._process:
            self._process.kill()

    def _run_job(self) -> None:
        with _CHILD_LOCK:
            try:
                if not self._is_cancelled:
                    self.result, self.error = pickle.loads(self._run_child())
            except (OSError, EOFError, pickle.PickleError, subprocess.TimeoutExpired) as error:
                if not self._is_cancelled:
                    log.error("a background job failed: %r", error)
        if self.result is None:
            self.error = self.error or _FAILURE_MESSAGE

    def _run_child(self) -> bytes:
        # The child must import the same modules as this process, none from the working directory.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as process:
            self._process = process
            try:
                return process.communicate(self._request, JOB_TIMEOUT)[0]
            finally:
                process.kill()


def main() -> None:
    """Run the pickled call on stdin at low priority, and pickle `(result, error)` to stdout."""
    if sys.platform != "win32":
        os.nice(10)
    try:
        response = pickle.load(sys.stdin.buffer)(), ""
    except PromptingError as error:
        response = None, str(error)
    pickle.dump(response, sys.stdout.buffer)


if __name__ == "__main__":
    main()
