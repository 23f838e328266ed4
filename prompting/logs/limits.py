"""Size limits for logs and archives. Exceeding one raises `PromptingError`."""

MAX_LINE_LENGTH = 10_000
MAX_BYTES = 2**31
MAX_LINES = 50_000_000
MAX_SENSORS = 10_000
MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_MEMBERS = 100_000
# Real logs compress about tenfold. The ratio is not enforced below `UNCHECKED_BYTES` of output.
MAX_COMPRESSION_RATIO = 200
UNCHECKED_BYTES = 16 * 2**20


def compute_max_unpacked_bytes(compressed_bytes: int) -> int:
    """Return the size limit for the content of an archive of `compressed_bytes`."""
    return max(UNCHECKED_BYTES, compressed_bytes * MAX_COMPRESSION_RATIO)
