"""The problems that the embedded tables are measured on."""

import random
import re
from collections.abc import Iterable

from .attentions import Attentions
from .gemms import Gemms
from .samples import weighted_lines


def identity(line: str) -> tuple[str, ...]:
    """What two lines share if one's measurements give away the other's: the sizes and the class of type."""
    flags = re.findall(r"(-\w+)[\s=]+(\w+)", line.partition("#")[0])
    ignored = "-weight", "-perf_priority", "-page_size"
    kept = (
        (flag, value) for flag, value in flags if flag == "-t" or (value.isdigit() and flag not in ignored)
    )
    return tuple(sorted(f"{flag} {'bf16' if value == 'f16' else value}" for flag, value in kept))


def problem_lines(op: str, dtype: str, count: int, without: Iterable[str] = ()) -> list[str]:
    """The order is a fixed shuffle, so the first lines are a fair sample of the whole."""
    chance = random.Random(1)
    kinds = Gemms(dtype, chance).kinds() if op == "gemm" else Attentions(dtype).kinds()
    left_out = set(map(identity, without))
    lines = (" ".join(line.split()) for line in weighted_lines(kinds, chance))
    return [line for line in lines if identity(line) not in left_out][:count]
