"""Reads benchmark suites: problem lists whose comments name groups."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import sequences

# A flag with one of these values means the same as no flag.
UNSET = ("false", "none", "tensor")


@dataclass(frozen=True)
class Problem:
    group: str
    line: str

    @property
    def flags(self) -> dict[str, str]:
        words = self.line.split()
        pairs = zip(words[::2], words[1::2], strict=True)
        return {flag.removeprefix("-"): value for flag, value in pairs if value not in UNSET}

    def text(self, flag: str, default: str = "") -> str:
        return self.flags.get(flag, default)

    def size(self, flag: str) -> int:
        return int(self.text(flag, "1"))

    def is_set(self, flag: str) -> bool:
        return self.text(flag) == "true"

    @property
    def is_attention(self) -> bool:
        return self.text("seq_len_q") != ""

    @property
    def is_paged(self) -> bool:
        return self.text("page_size") != ""

    @property
    def is_packed(self) -> bool:
        return self.is_set("packed") or self.is_paged

    @property
    def is_variant(self) -> bool:
        """Whether it has more than a plain gemm or a plain dense attention."""
        flags = ("bias", "activation", "gated", "residual", "groups", "kv_datatype", "shared_kv")
        return self.is_packed or self.text("scales") == "block" or any(map(self.text, flags))

    @property
    def lengths(self) -> list[tuple[int, int]]:
        """The queries and keys of each packed sequence."""
        return sequences.sample_lengths(self.size("g"), self.size("seq_len_q"), self.size("seq_len_k"))

    @property
    def packed_twin(self) -> Problem | None:
        """A paged prefill's peer: the same problem with its keys end to end, in the queries' type."""
        if not self.is_paged or sequences.is_decode_step(self.size("seq_len_q"), self.size("seq_len_k")):
            return None
        line = re.sub(r"-(page_size|packed|kv_datatype)\s+\S+", "", self.line)
        return Problem(self.group, " ".join([*line.split(), "-packed true"]))

    @property
    def key_bytes(self) -> float:
        """Of an attention's keys and values, each counted once."""
        width = self.size("head_dim_qk") + (0 if self.is_set("shared_kv") else self.size("head_dim_v"))
        element = {"f32": 4, "f16": 2, "bf16": 2}.get(self.text("kv_datatype", self.text("t")), 1)
        return self.size("g") * self.size("seq_len_k") * self.size("num_heads_kv") * width * element

    @property
    def flops(self) -> float:
        """Two for each multiply-add. Softmax is not counted, and neither is what a causal mask hides."""
        if not self.is_attention:
            return 2.0 * self.size("g") * self.size("m") * self.size("n") * self.size("k")
        causal = self.is_set("causal")
        scores: float
        if self.is_packed:
            scores = sum(sequences.visible_scores(q, k) if causal else q * k for q, k in self.lengths)
        else:
            scores = self.size("g") * self.size("seq_len_q") * self.size("seq_len_k") / (2 if causal else 1)
        return 2.0 * scores * self.size("num_heads_q") * (self.size("head_dim_qk") + self.size("head_dim_v"))

    @property
    def label(self) -> str:
        if self.is_attention:
            heads = f"{self.size('g')}x{self.size('num_heads_q')}/{self.size('num_heads_kv')} heads"
            lengths = f"{self.size('seq_len_q')}x{self.size('seq_len_k')}"
            forms = (
                f"{self.text('t')} {heads} {lengths} d{self.size('head_dim_qk')}",
                self.is_set("causal") and "causal",
                f"pages of {self.size('page_size')}" if self.is_paged else self.is_packed and "packed",
                self.text("kv_datatype") and f"{self.text('kv_datatype')} keys",
                self.is_set("with-attn-bias") and "bias",
            )
            return " ".join(form for form in forms if form)
        types = self.text("t")
        if self.text("out_datatype", types) != types:
            types += f" to {self.text('out_datatype')}"
        layout = "".join("T" if self.is_set(flag) else "N" for flag in ("transA", "transB"))
        words = (
            f"{types} {layout} {self.size('m')}x{self.size('n')}x{self.size('k')}",
            self.size("g") > 1 and f"batch {self.size('g')}",
            self.is_set("fast_accum") and "fast",
            self.text("scales"),
            self.is_set("bias") and "bias",
            self.text("activation"),
            self.is_set("gated") and "gated",
            self.is_set("residual") and "residual",
            self.text("groups") and f"{self.size('groups')} groups",
        )
        return " ".join(word for word in words if word)


def read_suite(path: Path) -> list[Problem]:
    """A comment such as `# large: squares` starts the group `large`."""
    group = path.stem
    problems = []
    for line in map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
        if line.startswith("#"):
            group = line.lstrip("# ").partition(":")[0]
        elif line:
            problems.append(Problem(group, line))
    return problems
