"""Architectures from `transformers`, small and with random weights, with named `Dim` ranges."""

from collections.abc import Callable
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
_WAVEFORM = {
    **_ENCODER,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}


class Features(torch.nn.Module):
    """A model's last hidden state, as a plain tensor."""

    def __init__(self, model: torch.nn.Module, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x, **self.options).last_hidden_state


class Input(NamedTuple):
    make: Callable[..., torch.Tensor]
    axes: tuple[int, ...]
    example: tuple[int, ...]
    ranges: dict[str, tuple[int, int]]
    step: int = 1  # each size is this times its `Dim`

    def dynamic_shapes(self) -> tuple[dict[int, Dim]]:
        dims = [Dim(name, min=low, max=high) for name, (low, high) in self.ranges.items()]
        dims = dims if self.step == 1 else [self.step * dim for dim in dims]
        return (dict(zip(self.axes, dims, strict=True)),)


def tokens(shortest: int = 2) -> Input:
    ranges = {"batch": (1, 8), "length": (shortest, 256)}
    return Input(lambda *shape: torch.randint(3, 100, shape), (0, 1), (3, 37), ranges)


def waveform() -> Input:
    return Input(lambda n: torch.randn(2, n), (1,), (4000,), {"samples": (1600, 32000)})


def image(low: int, high: int, example: tuple[int, int], step: int = 1) -> Input:
    ranges = {"height": (low, high), "width": (low, high)}
    return Input(lambda h, w: torch.randn(2, 3, step * h, step * w), (2, 3), example, ranges, step)


class Architecture(NamedTuple):
    model: str
    config: dict[str, Any]
    input: Input
    options: dict[str, Any] = {}  # noqa: RUF012

    def build(self) -> torch.nn.Module:
        torch.manual_seed(0)
        model_class = getattr(transformers, self.model)
        return Features(model_class(model_class.config_class(**self.config)), **self.options).eval()


_NO_CACHE = {"use_cache": False}
ARCHITECTURES = {
    "BERT": Architecture("BertModel", _TEXT, tokens()),
    "GPT-2": Architecture(
        "GPT2Model",
        {"vocab_size": 100, "n_embd": 32, "n_layer": 2, "n_head": 2},
        tokens(),
        _NO_CACHE,
    ),
    "Llama": Architecture("LlamaModel", {**_TEXT, "num_key_value_heads": 1}, tokens(), _NO_CACHE),
    "T5 encoder": Architecture(
        "T5EncoderModel",
        {"vocab_size": 100, "d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2},
        tokens(),
    ),
    "Wav2Vec2": Architecture("Wav2Vec2Model", _WAVEFORM, waveform()),
    "HuBERT": Architecture("HubertModel", _WAVEFORM, waveform()),
    "ResNet": Architecture(
        "ResNetModel",
        {"embedding_size": 8, "hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]},
        image(32, 256, (70, 90)),
    ),
    "ConvNeXt": Architecture(
        "ConvNextModel",
        {"num_stages": 3, "hidden_sizes": [8, 16, 32], "depths": [1, 1, 1]},
        image(32, 256, (70, 90)),
    ),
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
        image(32, 256, (70, 90)),
    ),
    "Swin": Architecture(
        "SwinModel",
        {"embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4},
        image(64, 256, (96, 128)),
    ),
}
ARCHITECTURES |= {
    "Swin, multiples of 32": ARCHITECTURES["Swin"]._replace(input=image(2, 8, (3, 4), step=32)),
    "BERT, from 1 token": ARCHITECTURES["BERT"]._replace(input=tokens(1)),
    "Llama, from 1 token": ARCHITECTURES["Llama"]._replace(input=tokens(1)),
}
