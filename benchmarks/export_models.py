"""Architectures from `transformers`, small and with random weights, with named `Dim` ranges."""

import random
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import torch
import transformers
from torch.export import Dim

_ENCODER = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
_TEXT = {"vocab_size": 100, **_ENCODER}
_DECODER = {**_TEXT, "num_key_value_heads": 1}
_T5 = {"vocab_size": 100, "d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2}
_WAVEFORM = {
    **_ENCODER,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}
_STAGES = {"hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]}
_BATCH = {"batch": (1, 8)}


class Features(torch.nn.Module):
    """A model's first output, as a plain tensor."""

    def __init__(self, model: torch.nn.Module, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x, **self.options)[0]


class Masked(Features):
    """For a model that needs its attention mask when it is traced."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x, attention_mask=torch.ones_like(x))[0]


class Cached(Features):
    """One step of a decoder. The keys and values are stacked by layer."""

    def forward(self, x: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        cache = transformers.DynamicCache(config=self.model.config)
        for layer in range(self.model.config.num_hidden_layers):
            cache.update(keys[layer], values[layer], layer)
        return self.model(x, past_key_values=cache, use_cache=True)[0]


class Inputs(NamedTuple):
    """Each shape has numbers, and names from `ranges`. The first input may be of token ids."""

    shapes: list[tuple[int | str, ...]]
    ranges: dict[str, tuple[int, int]]
    example: tuple[int, ...]
    first: Callable[[list[int]], torch.Tensor] = torch.randn

    def make(self, *sizes: int) -> tuple[torch.Tensor, ...]:
        values = dict(zip(self.ranges, sizes, strict=True))
        first, *others = ([values.get(size, size) for size in shape] for shape in self.shapes)
        return self.first(first), *map(torch.randn, others)

    def dynamic_shapes(self) -> tuple[dict[int, Dim], ...]:
        dims = {name: Dim(name, min=low, max=high) for name, (low, high) in self.ranges.items()}
        return tuple(
            {axis: dims[size] for axis, size in enumerate(shape) if size in dims}
            for shape in self.shapes
        )

    def points(self, count: int) -> list[tuple[int, ...]]:
        """List the corners of the ranges, and then this many random sizes."""
        rng, spans = random.Random(0), self.ranges.values()
        drawn = [tuple(rng.randint(*span) for span in spans) for _ in range(count)]
        return [*product(*spans), *drawn]


def _token_ids(shape: list[int]) -> torch.Tensor:
    return torch.randint(3, 100, shape)


_TOKENS = Inputs([("batch", "length")], {**_BATCH, "length": (1, 256)}, (3, 37), _token_ids)
_TOKENS_AND_CACHE = Inputs(
    [("batch", "length"), *[(2, "batch", 1, "cached", 16)] * 2],
    {**_BATCH, "length": (1, 64), "cached": (1, 128)},
    (3, 5, 9),
    _token_ids,
)
_SAMPLES = {**_BATCH, "samples": (400, 32000)}  # 400 samples make one frame


def _images(low: int) -> Inputs:
    ranges = {**_BATCH, "height": (low, 256), "width": (low, 256)}
    return Inputs([("batch", 3, "height", "width")], ranges, (2, 70, 90))


class Architecture(NamedTuple):
    model: str
    config: dict[str, Any]
    inputs: Inputs
    options: dict[str, Any] = {}  # noqa: RUF012
    wrapper: type[Features] = Features

    def build(self) -> torch.nn.Module:
        torch.manual_seed(0)
        model_class = getattr(transformers, self.model)
        model = model_class(model_class.config_class(**self.config))
        return self.wrapper(model, **self.options).eval()


_NO_CACHE = {"use_cache": False}
_AUDIO = Inputs([("batch", "samples")], _SAMPLES, (2, 4000))
ARCHITECTURES = {
    "BERT": Architecture("BertModel", _TEXT, _TOKENS),
    "DeBERTa-v2": Architecture("DebertaV2Model", {**_TEXT, "relative_attention": True}, _TOKENS),
    "GPT-2": Architecture(
        "GPT2Model",
        {"vocab_size": 100, "n_embd": 32, "n_layer": 2, "n_head": 2},
        _TOKENS,
        _NO_CACHE,
    ),
    "Llama": Architecture("LlamaModel", _DECODER, _TOKENS, _NO_CACHE),
    "Mistral, sliding cache": Architecture(
        "MistralModel", {**_DECODER, "sliding_window": 32}, _TOKENS_AND_CACHE, wrapper=Cached
    ),
    "Mamba2": Architecture(
        "Mamba2Model",
        {
            "vocab_size": 100,
            "hidden_size": 16,
            "num_hidden_layers": 2,
            "num_heads": 4,
            "head_dim": 8,
            "n_groups": 1,
            "state_size": 8,
            "chunk_size": 16,
        },
        _TOKENS,
        _NO_CACHE,
    ),
    "T5 encoder": Architecture("T5EncoderModel", _T5, _TOKENS),
    "LongT5 encoder": Architecture(
        "LongT5EncoderModel", {**_T5, "local_radius": 7}, _TOKENS, wrapper=Masked
    ),
    "Wav2Vec2": Architecture("Wav2Vec2Model", _WAVEFORM, _AUDIO),
    "HuBERT": Architecture("HubertModel", _WAVEFORM, _AUDIO),
    "WavLM": Architecture("WavLMModel", _WAVEFORM, _AUDIO),
    "EnCodec": Architecture(
        "EncodecModel",
        {
            "hidden_size": 16,
            "num_filters": 4,
            "upsampling_ratios": [4, 2],
            "num_lstm_layers": 1,
            "sampling_rate": 800,
            "target_bandwidths": [2.0],
        },
        Inputs([("batch", 1, "samples")], {**_BATCH, "samples": (1, 4000)}, (2, 333)),
    ),
    "ResNet": Architecture("ResNetModel", {"embedding_size": 8, **_STAGES}, _images(32)),
    "ConvNeXt": Architecture("ConvNextModel", {"num_stages": 3, **_STAGES}, _images(32)),
    "SegFormer": Architecture(
        "SegformerModel",
        {
            "num_encoder_blocks": 2,
            "depths": [1, 1],
            "sr_ratios": [4, 2],
            "hidden_sizes": [8, 16],
            "patch_sizes": [7, 3],
            "strides": [4, 2],
            "num_attention_heads": [1, 2],
            "mlp_ratios": [2, 2],
        },
        _images(32),
    ),
    "DINOv2": Architecture(
        "Dinov2Model", {**_ENCODER, "image_size": 56, "patch_size": 14}, _images(14)
    ),
    "Swin": Architecture(
        "SwinModel",
        {"embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4},
        _images(64),
    ),
}
