"""The sizes of well-known models."""

from collections.abc import Iterator
from typing import NamedTuple


class Model(NamedTuple):
    hidden: int
    feed_forward: int
    heads: int
    key_heads: int
    head_size: int
    vocabulary: int = 0

    def layers(self, gated: bool) -> Iterator[tuple[str, int, int]]:
        """Yield the name, N and K of each of its gemms."""
        yield "qkv", (self.heads + 2 * self.key_heads) * self.head_size, self.hidden
        yield "output", self.hidden, self.heads * self.head_size
        yield "up", self.feed_forward * (2 if gated else 1), self.hidden
        yield "down", self.hidden, self.feed_forward
        if self.vocabulary:
            yield "logits", self.vocabulary, self.hidden


class Mixture(NamedTuple):
    hidden: int
    feed_forward: int
    experts: int  # On one GPU.
    chosen: int  # By each token.


DECODERS = {
    "Llama 3.2 1B": Model(2048, 8192, 32, 8, 64, 128256),
    "Llama 3.2 3B": Model(3072, 8192, 24, 8, 128),
    "Llama 3 8B": Model(4096, 14336, 32, 8, 128, 128256),
    "Llama 3 70B": Model(8192, 28672, 64, 8, 128),
    "Llama 2 7B": Model(4096, 11008, 32, 32, 128, 32000),
    "Llama 2 13B": Model(5120, 13824, 40, 40, 128),
    "Qwen2.5 0.5B": Model(896, 4864, 14, 2, 64),
    "Qwen2.5 7B": Model(3584, 18944, 28, 4, 128),
    "Qwen2.5 32B": Model(5120, 27648, 40, 8, 128),
    "Gemma 2 2B": Model(2304, 9216, 8, 4, 256),
    "Gemma 2 9B": Model(3584, 14336, 16, 8, 256),
    "Llama 3 70B on 4 GPUs": Model(8192, 7168, 16, 2, 128),
    "Qwen3 14B": Model(5120, 17408, 40, 8, 128),
    "Phi-3 mini": Model(3072, 8192, 32, 32, 96, 32064),
}

# Each with its usual sequence lengths.
ENCODERS = {
    "BERT base": (Model(768, 3072, 12, 12, 64, 30522), (128, 384, 512)),
    "BERT large": (Model(1024, 4096, 16, 16, 64), (128, 384, 512)),
    "GPT-2 medium": (Model(1024, 4096, 16, 16, 64, 50257), (256, 1024)),
    "ViT-B/16": (Model(768, 3072, 12, 12, 64), (197,)),
    "ViT-L/16": (Model(1024, 4096, 16, 16, 64), (197, 577)),
    "ViT-H/14": (Model(1280, 5120, 16, 16, 80), (257,)),
    "Whisper large": (Model(1280, 5120, 20, 20, 64, 51866), (1500,)),
    "Stable Diffusion 1.5, level 1": (Model(320, 1280, 8, 8, 40), (4096, 9216)),
    "Stable Diffusion 1.5, level 2": (Model(640, 2560, 8, 8, 80), (1024, 2304)),
    "Stable Diffusion 1.5, level 3": (Model(1280, 5120, 8, 8, 160), (256, 576)),
    "SDXL, level 2": (Model(640, 2560, 10, 10, 64), (2304, 4096)),
    "SDXL, level 3": (Model(1280, 5120, 20, 20, 64), (576, 1024)),
    "FLUX.1": (Model(3072, 12288, 24, 24, 128), (1536, 4608)),
}

# Transformers of images and video, for their attention. Each has its usual sequence lengths, and the length
# of a prompt that it attends to apart from those, or 0.
IMAGE_MODELS = {
    "Stable Diffusion 2.1, level 1": (Model(320, 1280, 5, 5, 64), (4096, 9216), 77),
    "Stable Diffusion 2.1, level 2": (Model(640, 2560, 10, 10, 64), (1024, 3456), 77),
    "Stable Diffusion 3 medium": (Model(1536, 6144, 24, 24, 64), (1178, 2458, 4250), 0),
    "Stable Diffusion 3.5 large": (Model(2432, 9728, 38, 38, 64), (1357, 4429), 0),
    "PixArt-alpha": (Model(1152, 4608, 16, 16, 72), (1024, 4096), 120),
    "LTX-Video": (Model(2048, 8192, 32, 32, 64), (2310, 6160), 128),
    "Wan 2.1 1.3B": (Model(1536, 8960, 12, 12, 128), (1560, 7800), 512),
    "DINOv2 large": (Model(1024, 4096, 16, 16, 64), (1370,), 0),
    "SigLIP 400M": (Model(1152, 4304, 16, 16, 72), (729,), 0),
    "Segment Anything base": (Model(768, 3072, 12, 12, 64), (4096,), 0),
}

MIXTURES = {
    "Mixtral 8x7B on 2 GPUs": Mixture(4096, 7168, 8, 2),
    "Mixtral 8x22B on 8 GPUs": Mixture(6144, 2048, 8, 2),
    "Qwen1.5 MoE": Mixture(2048, 1408, 60, 4),
    "Qwen3 30B": Mixture(2048, 768, 128, 8),
    "Qwen3 235B on 8 GPUs": Mixture(4096, 1536, 16, 8),
    "OLMoE": Mixture(2048, 1024, 64, 8),
    "DeepSeek V2 Lite": Mixture(2048, 1408, 64, 6),
    "DeepSeek V3 on 16 GPUs": Mixture(7168, 2048, 16, 8),
}

# The N and K of DeepSeek V3's dense layers, whole and on 8 GPUs.
LATENT_LAYERS = (
    (2112, 7168),
    (24576, 1536),
    (32768, 512),
    (7168, 16384),
    (4096, 7168),
    (7168, 2048),
    (3072, 1536),
    (4608, 7168),
    (7168, 2304),
)
LATENT_HEADS = (16, 32, 64, 128)

TEXT_TOKENS = 77  # Of a diffusion model's prompt.
