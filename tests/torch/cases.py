"""Model-written modules to export with named `Dim` ranges.

`CASES[name]()` gives the module, its example, its dynamic shapes, and other valid inputs: every
corner of the ranges, the lowest sizes and seeded random ones.
"""

import itertools
import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

R = torch.randn
CASES = {}


def case(shapes, make, example, **ranges):
    """`shapes` takes the `Dim`s and `make` the sizes, both in the order of `ranges`."""

    def register(module):
        def build():
            torch.manual_seed(0)
            rng, spans = random.Random(0), ranges.values()
            dims = {name: Dim(name, min=low, max=high) for name, (low, high) in ranges.items()}
            points = list(itertools.product(*spans))
            points += [tuple(min(low + i, high) for low, high in spans) for i in range(1, 9)]
            points += [tuple(rng.randint(*span) for span in spans) for _ in range(24)]
            others = [make(*point) for point in dict.fromkeys(points)]
            return module().eval(), make(*example), shapes(**dims), others

        CASES[module.__name__] = build
        return module

    return register


def seq(T):
    return ({1: T},)


def mkseq(T):
    return (R(2, T, 8),)


def img(H, W):
    return ({2: H, 3: W},)


def mkimg(H, W):
    return (R(2, 4, H, W),)


def nhwc(H, W):
    return ({1: H, 2: W},)


def mknhwc(H, W):
    return (R(2, H, W, 4),)


@case(nhwc, mknhwc, (30, 23), H=(8, 64), W=(8, 64))
class window_partition(nn.Module):
    def forward(self, x):
        B, H, W, C = x.shape
        x = F.pad(x, (0, 0, 0, (7 - W % 7) % 7, 0, (7 - H % 7) % 7))
        _, Hp, Wp, _ = x.shape
        return (
            x.view(B, Hp // 7, 7, Wp // 7, 7, C)
            .permute(0, 1, 3, 2, 4, 5)
            .contiguous()
            .view(-1, 49, C)
        )


@case(nhwc, mknhwc, (30, 23), H=(8, 64), W=(8, 64))
class window_roundtrip(nn.Module):
    def forward(self, x):
        B, H, W, C = x.shape
        x = F.pad(x, (0, 0, 0, -W % 7, 0, -H % 7))
        _, Hp, Wp, _ = x.shape
        w = (
            x.view(B, Hp // 7, 7, Wp // 7, 7, C)
            .permute(0, 1, 3, 2, 4, 5)
            .reshape(-1, 49, C)
            .softmax(1)
        )
        x = w.view(B, Hp // 7, Wp // 7, 7, 7, C).permute(0, 1, 3, 2, 4, 5).reshape(B, Hp, Wp, C)
        return x[:, :H, :W].contiguous()


@case(img, mkimg, (32, 40), H=(16, 96), W=(16, 96))
class conv_flatten(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Conv2d(4, 4, 3, 2, 1)
        self.b = nn.Conv2d(4, 6, 3, 2, 1)
        self.l = nn.Linear(6, 3)

    def forward(self, x):
        return self.l(self.b(self.a(x)).flatten(2).transpose(1, 2))


@case(seq, lambda T: (R(2, T, 16),), (50,), T=(16, 400))
class conformer_subsample(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Conv2d(1, 4, 3, 2)
        self.b = nn.Conv2d(4, 4, 3, 2)
        self.l = nn.Linear(12, 8)

    def forward(self, x):
        T = x.shape[1]
        x = self.b(self.a(x.unsqueeze(1)))
        b, c, t, f = x.shape
        mask = (torch.arange(T) < T - 3)[:-2:2][:-2:2]
        return self.l(x.transpose(1, 2).reshape(b, t, c * f)) * mask[None, :, None]


@case(img, mkimg, (10, 12), H=(2, 48), W=(2, 48))
class pixel_shuffle(nn.Module):
    def forward(self, x):
        return F.pixel_unshuffle(F.pixel_shuffle(x, 2).relu(), 2) + x


@case(img, mkimg, (11, 13), H=(4, 48), W=(4, 48))
class pad_pixel_unshuffle(nn.Module):
    def forward(self, x):
        return F.pixel_unshuffle(F.pad(x, (0, x.shape[3] % 2, 0, x.shape[2] % 2)), 2)


@case(seq, mkseq, (37,), T=(17, 256))
class chunked_attention(nn.Module):
    def forward(self, x):
        B, T, D = x.shape
        n = (T + 15) // 16
        q = F.pad(x, (0, 0, 0, n * 16 - T)).view(B, n, 16, D)
        return ((q @ q.transpose(-1, -2)).softmax(-1) @ q).reshape(B, n * 16, D)[:, :T]


@case(seq, mkseq, (37,), T=(2, 256))
class chunked_attention_short(chunked_attention):
    pass


@case(seq, mkseq, (21,), T=(9, 256))
class pad_to_8(nn.Module):
    def forward(self, x):
        x = F.pad(x, (0, 0, 0, -x.shape[1] % 8))
        return x.view(2, -1, 8, 8).mean(2)


@case(seq, mkseq, (21,), T=(2, 256))
class pad_assert(nn.Module):
    def forward(self, x):
        x = F.pad(x, (0, 0, 0, (8 - x.shape[1] % 8) % 8))
        assert x.shape[1] % 8 == 0
        return x.cumsum(1)


@case(seq, mkseq, (21,), T=(2, 256))
class pad_unpad_residual(nn.Module):
    def forward(self, x):
        T = x.shape[1]
        return F.pad(x, (0, 0, 0, (T + 7) // 8 * 8 - T)).cumsum(1)[:, :T] + x


@case(seq, mkseq, (21,), T=(9, 256))
class pad_if_needed(nn.Module):
    def forward(self, x):
        if x.shape[1] % 8:
            x = F.pad(x, (0, 0, 0, 8 - x.shape[1] % 8))
        return x.view(2, -1, 8, 8).mean(2)


@case(
    lambda P, T: ({1: P}, {1: T}),
    lambda P, T: (R(2, P, 8), R(2, T, 8)),
    (10, 5),
    P=(2, 128),
    T=(2, 32),
)
class kv_concat(nn.Module):
    def forward(self, past, x):
        k = torch.cat([past, x], 1)
        return (x @ k.transpose(1, 2)).softmax(-1) @ k, k[:, -x.shape[1] :] + x


@case(
    lambda P, T: ({1: P}, {1: T}),
    lambda P, T: (R(2, P, 8), R(2, T, 8)),
    (10, 5),
    P=(2, 128),
    T=(2, 32),
)
class kv_sliding(nn.Module):
    def forward(self, past, x):
        k = torch.cat([past, x], 1)[:, -64:]
        return (x @ k.transpose(1, 2)).softmax(-1) @ k


@case(
    lambda T: (None, {1: T}, None),
    lambda T: (R(2, 128, 8), R(2, T, 8), torch.tensor((T * 7) % 90)),
    (5,),
    T=(2, 32),
)
class kv_static_item(nn.Module):
    def forward(self, cache, x, pos):
        p = pos.item()
        T = x.shape[1]
        torch._check(p >= 0)
        torch._check(p + T <= 128)
        cache = cache.clone()
        cache[:, p : p + T] = x
        k = cache[:, : p + T]
        return (x @ k.transpose(1, 2)).softmax(-1) @ k


@case(seq, mkseq, (21,), T=(2, 256))
class rotary_interleave(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("f", R(256, 4))

    def forward(self, x):
        f = self.f[: x.shape[1]]
        a, b = x[..., ::2], x[..., 1::2]
        return torch.stack([a * f.cos() - b * f.sin(), a * f.sin() + b * f.cos()], -1).flatten(-2)


@case(seq, mkseq, (21,), T=(4, 256))
class even_odd_concat(nn.Module):
    def forward(self, x):
        return torch.cat([x[:, ::2], x[:, 1::2]], 1) + x


@case(seq, mkseq, (21,), T=(8, 256))
class frame_stack_truncate(nn.Module):
    def forward(self, x):
        B, T, D = x.shape
        return x[:, : T - T % 4].reshape(B, T // 4, 4 * D)


@case(seq, mkseq, (21,), T=(4, 128))
class rel_shift(nn.Module):
    def forward(self, x):
        B, T, _ = x.shape
        a = x @ torch.cat([x, x[:, 1:]], 1).transpose(1, 2)
        return F.pad(a, (1, 0)).view(B, 2 * T, T)[:, 1:].reshape(B, T, 2 * T - 1)[:, :, :T]


@case(seq, mkseq, (37,), T=(17, 128))
class python_chunk_loop(nn.Module):
    def forward(self, x):
        return torch.cat([c.softmax(1) for c in x.split(16, 1)], 1)


@case(lambda B, T: ({0: B, 1: T},), lambda B, T: (R(B, T, 8),), (3, 9), B=(1, 8), T=(1, 64))
class mha_min1(nn.Module):
    def __init__(self):
        super().__init__()
        self.l = nn.Linear(8, 24)

    def forward(self, x):
        B, T, _ = x.shape
        q, k, v = self.l(x).view(B, T, 3, 2, 4).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(B, T, 8)


def rows(N):
    return ({0: N},)


def mkrows(N):
    return (R(N, 8),)


@case(rows, mkrows, (20,), N=(2, 128))
class moe_tolist(nn.Module):
    def __init__(self):
        super().__init__()
        self.e = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))

    def forward(self, x):
        e = x[:, :4].argmax(-1)
        o = e.argsort(stable=True)
        parts = x[o].split(F.one_hot(e, 4).sum(0).tolist())
        return torch.cat([m(p) for m, p in zip(self.e, parts, strict=True)])[o.argsort()] + x


@case(rows, mkrows, (20,), N=(2, 128))
class moe_skip_empty(moe_tolist):
    def forward(self, x):
        e = x[:, :4].argmax(-1)
        out = torch.zeros_like(x)
        for i, m in enumerate(self.e):
            idx = (e == i).nonzero().squeeze(1)
            if idx.numel() > 0:
                out = out.index_add(0, idx, m(x[idx]))
        return out


@case(rows, mkrows, (20,), N=(2, 128))
class masked_select_reshape(nn.Module):
    def forward(self, x):
        return x.masked_select((x[:, :1] > 0).expand_as(x)).reshape(-1, 8)


@case(rows, mkrows, (20,), N=(2, 128))
class masked_pairs(nn.Module):
    def forward(self, x):
        t = x[x[:, 0] > 0]
        n = t.shape[0] // 2
        return t[: 2 * n].reshape(n, 2, 8).mean(1)


@case(rows, mkrows, (20,), N=(2, 128))
class nms_topk(nn.Module):
    def forward(self, x):
        sc = x[:, 0][x[:, 1] > 0]
        return sc.topk(min(10, sc.shape[0])).values


@case(
    lambda N: ({0: N}, None),
    lambda N: (R(N, 8), torch.tensor([N // 3, N // 2, N - N // 3 - N // 2])),
    (20,),
    N=(6, 128),
)
class ragged_pad(nn.Module):
    def forward(self, x, lens):
        ls = lens.tolist()
        out = []
        for p, n in zip(x.split(ls), ls, strict=True):
            if n > x.shape[0]:
                raise ValueError("segment longer than the input")
            out.append(F.pad(p, (0, 0, 0, x.shape[0] - n)))
        return torch.stack(out)


@case(
    lambda N: ({0: N}, None),
    lambda N: (R(N, 8), torch.tensor([0, N // 3, N // 2, N])),
    (20,),
    N=(6, 128),
)
class cu_seqlens(nn.Module):
    def forward(self, x, cu):
        c = cu.tolist()
        torch._check(c[0] >= 0)
        torch._check(c[-1] <= x.shape[0])
        for a, b in itertools.pairwise(c):
            torch._check(a < b)
        return torch.stack([x[a:b][-1] + x[a:b].amax(0) for a, b in itertools.pairwise(c)])


# Stock torch 2.13 refuses these, though every size in range works.
PROVABLE = [
    "window_partition",
    "pad_pixel_unshuffle",
    "pad_to_8",
    "pad_assert",
    "even_odd_concat",
    "rel_shift",
    "ragged_pad",
]
# Likewise, and a prover helps only together with backed_size_oblivious.
PROVABLE_SIZE_OBLIVIOUS = ["chunked_attention", "chunked_attention_short", "pad_unpad_residual"]
# PyTorch itself adds a guard that fails for some sizes in range.
TORCH_GUARDS = ["window_roundtrip", "kv_sliding", "frame_stack_truncate"]
# The module really branches on a size.
USER_BRANCHES = ["pad_if_needed", "python_chunk_loop", "moe_skip_empty"]
