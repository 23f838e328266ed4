"""Sets of minutes as integers: bit `n` stands for the `n`th minute after some origin."""

from collections.abc import Iterator


def create_bitmap(start: int, stop: int) -> int:
    """Return the bitmap of `range(start, stop)`, without its negative part."""
    if start < 0:
        start = 0
    return (1 << stop) - (1 << start) if stop > start else 0


def count_minutes(bitmap: int, start: int, stop: int) -> int:
    """Return the number of set bits in `range(start, stop)`."""
    return (bitmap & create_bitmap(start, stop)).bit_count()


def iterate_runs(bitmap: int, max_gap: int = 0) -> Iterator[range]:
    """Yield the runs of set bits in order, merged across gaps of up to `max_gap` bits."""
    run: range | None = None
    while bitmap:
        lowest_bit = bitmap & -bitmap
        carried = bitmap + lowest_bit
        start, stop = lowest_bit.bit_length() - 1, (carried & -carried).bit_length() - 1
        bitmap &= carried
        if run and start - run.stop > max_gap:
            yield run
            run = None
        run = range(run.start if run else start, stop)
    if run:
        yield run
