"""Configs for kernels that the caller builds itself."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from ._library import AnswerStruct, QueryStruct, TiletuneWarning, error_for, library

MOST_UNITS = 1_000_000
DECIMAL, BOOLEAN = 2, 3  # TILETUNE_FIELD_DECIMAL and TILETUNE_FIELD_BOOLEAN.


class _AnswerTuple(NamedTuple):
    perfconfig: str
    match: str
    stale: bool


class Answer(_AnswerTuple):
    """Unpacks as `perfconfig, match, stale`. The rest are attributes only, since programs count on three."""

    build: str | None = None
    applies: str = "unknown"
    config: Mapping[str, int | float | bool | str] = MappingProxyType({})


def _encoded(name: str, text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a string, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{name} holds a null character")
    return text.encode()


def _value_of(found: AnswerStruct, index: int) -> int | float | bool | str:
    field = found.fields[index]
    if field.is_number:
        return int(field.number)
    text: str = field.text.decode()
    has_kinds = library().tiletune_answer_size() > AnswerStruct.field_kinds.offset
    kind = found.field_kinds[index] if has_kinds else None
    if kind == BOOLEAN:
        return text.lower() == "true"
    return float(text) if kind == DECIMAL else text


def _answer_of(found: AnswerStruct) -> Answer:
    answer = Answer(found.perfconfig.decode(), found.match.decode(), bool(found.stale))
    if hasattr(library(), "tiletune_answer_size"):  # The first release's answer ends at `stale`.
        answer.build = found.build.decode(errors="replace") or None
        answer.applies = found.applies.decode()
        answer.config = {
            found.fields[index].name.decode(errors="replace"): _value_of(found, index)
            for index in range(found.field_count)
        }
    return answer


def best(
    problem: str,
    arch: str,
    *,
    cus: int = 0,
    chiplets: int = 0,
    kernels: str = "tiletune",
    build: str | None = None,
    candidates: Iterable[str] | None = None,
) -> Answer:
    """The best known config for a line of a problem list. It needs no GPU. Raises LookupError without one."""
    for name, count in (("cus", cus), ("chiplets", chiplets)):
        if not 0 <= count <= MOST_UNITS:
            raise ValueError(f"{name} must be 0 to {MOST_UNITS}, not {count}")
    texts = _encoded("problem", problem), _encoded("arch", arch), _encoded("kernels", kernels)
    query = QueryStruct(ctypes.sizeof(QueryStruct), *texts, cus, chiplets)
    if build is not None:
        query.build = _encoded("build", build)
    if isinstance(candidates, (str, bytes)):
        raise TypeError("candidates must be a list of strings, not one string")
    if candidates is not None:
        allowed = [_encoded("a candidate", candidate) for candidate in candidates]
        query.candidates = (ctypes.c_char_p * len(allowed))(*allowed)
        query.candidate_count = len(allowed)
    found = ctypes.POINTER(AnswerStruct)()
    if status := library().tiletune_best(ctypes.byref(query), ctypes.byref(found)):
        raise error_for(status)
    answer = _answer_of(found[0])
    if found[0].warning:
        warnings.warn(found[0].warning.decode(errors="replace"), TiletuneWarning, stacklevel=2)
    return answer
