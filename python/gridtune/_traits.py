"""The keywords that describe a kernel to `wrap` and `compile`."""

import re
from collections.abc import Iterable, Sequence
from typing import TypedDict

# As in gridtune_flag.
FLAGS = {
    "grid_stride": 1 << 0,
    "y_split": 1 << 1,
    "block_per_item": 1 << 2,
    "whole_blocks": 1 << 3,
    "powers_of_two": 1 << 4,
    "repeatable": 1 << 8,
    "bitwise": 1 << 9,
    "unchecked": 1 << 10,
    "cold_l2": 1 << 11,
    "warm_l2": 1 << 13,
    "find_buffers": 1 << 14,
}


class Traits(TypedDict, total=False):
    """What a kernel tolerates or needs, as in gridtune_kernel_desc."""

    grid_stride: bool
    y_split: bool
    block_per_item: bool
    whole_blocks: bool
    powers_of_two: bool
    repeatable: bool
    bitwise: bool
    unchecked: bool
    cold_l2: bool
    warm_l2: bool
    find_buffers: bool
    cooperative: bool
    threads_per_item: int
    shared_per_thread: int
    size_multiple: int
    max_blocks: int
    min_threads: int
    max_threads: int
    thread_step: int
    blocks: Iterable[int | Sequence[int]]
    tag: str


def in_keywords(message: str) -> str:
    """The library's advice names the flags as C does."""
    return re.sub(
        rf"\bGRIDTUNE_({'|'.join(FLAGS).upper()})\b", lambda m: f"{m[1].lower()}=True", message
    )
