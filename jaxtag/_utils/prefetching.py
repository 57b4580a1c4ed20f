"""Preparing an iterator's next item while the present one is in use."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items, made one ahead in another thread."""
    source, end = iter(items), object()
    with ThreadPoolExecutor(1) as thread:
        coming: Any = thread.submit(next, source, end)
        while (item := coming.result()) is not end:
            coming = thread.submit(next, source, end)
            yield item
