"""Stage 1, the parser: read sensor logs in any supported layout, and write them as Table 1.

`sources` opens files and archives. `text`, `header` and `timestamps` split a file into rows. A
module in `formats` parses each row's cells, and `builder` assembles the `Log`.
"""

from prompting.logs.parser import Logs, read_logs
from prompting.logs.writer import write_log

__all__ = ["Logs", "read_logs", "write_log"]
