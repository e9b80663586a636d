"""Random lines of PyTorch code. The same text runs on real tensors and on symbolic ones."""

SYMBOLS = ("a", "b", "c")


class Writer:
    """Each method writes an expression on the tensor `x`, whose sizes at the hints are `shape`."""

    def __init__(self, random, tensors):
        self.random, self.tensors = random, tensors
        self.pick = random.choice

    def size(self):
        return self.pick([*SYMBOLS, *SYMBOLS, "1", "2", "3", "a + 1", "2 * b"])

    def index(self):
        return self.pick(["0", "1", "2", "-1", "-2", "a", "b - 1", "-c", "a - b", "c // 2", "7"])

    def dim(self, extra=0):
        rank = max(self.rank + extra, 1)
        return self.random.randrange(-rank, rank)

    def own_sizes(self):
        return [f"{self.x}.shape[{dim}]" for dim in range(self.rank)]

    def shuffled(self, rank):
        return self.random.sample(range(rank), rank)

    def fresh(self, sizes=None):
        if sizes is None:
            sizes = [self.size() for _ in range(self.pick([0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5]))]
        rank, kind = len(sizes), self.random.random()
        if rank in (4, 5) and kind < 0.5:
            name = "channels_last" if rank == 4 else "channels_last_3d"
            return f"empty([{', '.join(sizes)}], memory_format=torch.{name})"
        if kind > 0.9:
            strides = [self.pick(["0", "1", "2", "a", "a * b", "12"]) for _ in sizes]
            return f"empty_strided([{', '.join(sizes)}], [{', '.join(strides)}])"
        if kind > 0.6:
            order = self.shuffled(rank)
            back = [order.index(dim) for dim in range(rank)]
            return f"empty([{', '.join(sizes[dim] for dim in order)}]).permute({back})"
        return f"empty([{', '.join(sizes)}])"

    def line(self, kinds):
        names = list(self.tensors)
        self.x = names[-1] if self.random.random() < 0.8 else self.pick(names)
        self.shape = self.tensors[self.x].shape
        self.rank = len(self.shape)
        return getattr(self, self.pick(kinds))()

    def partner(self):
        """A tensor that is likely to broadcast with `x`."""
        if self.random.random() < 0.25:
            return self.pick(list(self.tensors))
        sizes = [self.pick([size] * 4 + ["1"]) for size in self.own_sizes()]
        return self.fresh(sizes[self.pick([0, 0, 0, 1, 2]) :])

    def permute(self):
        return self.pick(
            [
                f"{self.x}.permute({self.shuffled(self.rank)})",
                f"{self.x}.transpose({self.dim()}, {self.dim()})",
                f"{self.x}.movedim({self.dim()}, {self.dim()})",
            ]
        )

    def getitem(self):
        def item():
            start, stop = (self.pick(["", self.index()]) for _ in range(2))
            step = self.pick(["", "", "", ":2", ":3", ":c + 1"])
            return self.pick([f"{start}:{stop}{step}"] * 4 + [":", "None", self.index()])

        items = [item() for _ in range(self.random.randint(1, max(1, min(self.rank, 3))))]
        if self.random.random() < 0.4:
            items.insert(self.random.randint(0, len(items)), "...")
        return f"{self.x}[{', '.join(items)}]"

    def reshape(self):
        sizes = self.own_sizes()
        if self.random.random() < 0.3:
            self.random.shuffle(sizes)
        for _ in range(self.pick([0, 1, 1, 2])):
            if len(sizes) > 1:
                at = self.random.randrange(len(sizes) - 1)
                sizes[at : at + 2] = [f"{sizes[at]} * {sizes[at + 1]}"]
        if sizes and self.random.random() < 0.4:
            at = self.random.randrange(len(sizes))
            sizes[at : at + 1] = self.pick([["-1"], ["2", "-1"], ["-1", self.size()]])
        if self.random.random() < 0.3:
            sizes.insert(self.random.randint(0, len(sizes)), "1")
        return f"{self.x}.{self.pick(['view', 'reshape', 'reshape'])}([{', '.join(sizes)}])"

    def view(self):
        x, dim = self.x, self.dim
        grown = [self.size() if size == 1 else "-1" for size in self.shape]
        return self.pick(
            [
                f"{x}.flatten({dim()}, {dim()})",
                f"{x}.flatten()",
                f"{x}.unflatten({dim()}, (-1, {self.size()}))",
                f"{x}.squeeze({self.pick(['', dim()])})",
                f"{x}.unsqueeze({dim(1)})",
                f"{x}.expand([{', '.join([self.size()] * self.pick([0, 1]) + grown)}])",
                f"{x}.narrow({dim()}, {self.index()}, {self.size()})",
                f"{x}.select({dim()}, {self.index()})",
                f"{x}.diagonal({self.index()}, {dim()}, {dim()})",
                f"{x}.unfold({dim()}, {self.size()}, {self.size()})",
                f"{x}.as_strided([{self.size()}, 2], [1, {self.size()}], {self.pick([None, 'c'])})",
                f"{x}.split({self.size()}, {dim()})[{self.pick([0, -1])}]",
                f"{x}.chunk({self.pick([1, 2, 3])}, {dim()})[{self.pick([0, -1])}]",
            ]
        )

    def copy(self):
        last = "torch.channels_last_3d" if self.rank == 5 else "torch.channels_last"
        memory_format = self.pick([last, "torch.contiguous_format"])
        return self.x + self.pick(
            [
                ".contiguous()",
                ".clone()",
                f".contiguous(memory_format={memory_format})",
                f".clone(memory_format={memory_format})",
                f".to(memory_format={memory_format})",
                ".double().float()",
            ]
        )

    def elementwise(self):
        x, y = self.random.sample([self.x, self.partner()], 2)
        return self.pick(
            [f"{x} + {y}"] * 4
            + [f"({x} * {y}.double()).float()", f"({x} < {y}).float()"]
            + [f"torch.where({x} > 0, {y}, {self.partner()})", f"{x}.masked_fill({y} > 0, 1.0)"]
            + [f"{self.x}.relu()", f"-{self.x}", f"1 - {self.x}", f"{self.x} * 2", f"2 / {self.x}"]
            + [f"{self.x} ** 2", f"2 ** {self.x}", f"F.gelu({self.x})", f"{self.x}.clamp(0, 1)"]
            + [f"{x}.where({x} > 0, {y})", f"{x}.addcmul({y}, {self.partner()})"]
            + [f"F.hardtanh({self.x})", f"{self.x}.isnan().float()", f"a / {self.x}"]
        )

    def in_place(self):
        """The destination and the source are often views of one tensor."""
        source = self.pick([self.partner(), *self.tensors])
        return self.pick([f"{self.x}.copy_({source})", f"{self.x}.mul_({source})"])

    def reduce(self):
        x, dim, keep = self.x, self.dim(), self.pick([True, False])
        last = f"{x}.shape[-1]"
        return self.pick(
            [
                f"{x}.sum({dim}, keepdim={keep})",
                f"{x}.mean(({dim}, {self.dim()}), {keep})",
                f"{x}.amax({dim}, {keep})",
                f"{x}.max({dim}, {keep}).values",
                f"{x}.softmax({dim})",
                f"{x}.cumsum({dim})",
                f"{x}.tril()",
                f"{x} @ {self.fresh([last, self.size()])}",
                f"{x} @ {self.fresh([last])}",
                f"{self.fresh([self.size(), f'{x}.shape[-2]'])} @ {x}",
                f"{x} @ {x}.mT",
                f"F.linear({x}, {self.fresh(['2', last])}, empty([2]))",
                f"F.layer_norm({x}, {x}.shape[-1:])",
            ]
        )

    def composite(self):
        """Operators whose layout comes from the ones that PyTorch computes them with."""
        x, y, dim = self.x, self.partner(), self.dim()
        return self.pick(
            [
                f"{x}.lerp({y}, {self.pick(['0.5', self.partner()])})",
                f"{x}.addcdiv({y}, {self.partner()})",
                f"{x}{self.pick(['', '.int()'])}.{self.pick(['isinf', 'isfinite'])}().float()",
                f"{x}.nan_to_num()",
                f"torch.rsub({x}, {y})",
                f"F.{self.pick(['selu', 'celu', 'relu6'])}({x})",
                f"{x}.{self.pick(['copysign', 'xlogy', 'fmax', 'hypot'])}({y})",
                f"{x}.flip({dim})",
                f"{x}.tile(2)",
                f"{x}.repeat_interleave({self.size()}, {self.pick([dim, None])})",
                f"{x}.ravel()",
                f"{x}.topk({self.size()}, {dim}).values",
                f"{x}.{self.pick(['nansum', 'nanmean', 'count_nonzero'])}({dim}).float()",
                f"{x}.{self.pick(['prod', 'var', 'logsumexp', 'argmax', 'any'])}({dim}).float()",
                f"torch.linalg.vector_norm({x}, dim={dim}, keepdim=True)",
                f"F.rms_norm({x}, {x}.shape[-1:], {self.pick([None, f'empty({x}.shape[-1:])'])})",
                f"F.rms_norm({x}.half(), {x}.shape[-2:]).float()",
                f"torch.outer({x}.flatten(), {y}.flatten())",
                f"torch.addmm({x}, {x}, {x}.mT @ {x})",
                f"torch.baddbmm({x}, {x}, {x}.mT @ {x})",
            ]
        )

    def attention(self):
        x, sizes = self.x, self.own_sizes()
        if self.rank < 2:
            return self.fresh([self.size() for _ in range(4)])
        grouped = self.rank > 2 and self.random.random() < 0.3
        keys = [self.pick([size] * 6 + ["1"]) for size in sizes[:-2]] + [self.size(), sizes[-1]]
        key, value = self.pick([(x, x), (self.fresh(keys), self.fresh(keys))])
        mask = self.fresh([*sizes[self.random.randrange(self.rank - 1) : -1], "1"])
        options = self.pick(["", "", "is_causal=True", "dropout_p=0.5", f"attn_mask={mask}"])
        return (
            f"F.scaled_dot_product_attention({x}, {key}, {value}, enable_gqa={grouped}, {options})"
        )

    def join(self):
        dim, sizes = self.dim(), self.own_sizes()
        twin = self.pick([self.x, self.fresh(sizes)])
        if sizes:
            sizes[dim] = self.size()
        amounts = self.random.choices(["0", "1", "1", "2", "-1", "c"], k=self.pick([2, 4, 4, 6]))
        mode = self.pick(["constant"] * 3 + ["reflect", "replicate", "circular"])
        return self.pick(
            [
                f"torch.cat([{self.x}, {self.fresh(sizes)}], {dim})",
                f"torch.cat(({self.x}, {twin}), dim={dim})",
                f"torch.stack([{self.x}, {twin}], {self.dim(1)})",
                *[f"F.pad({self.x}, ({', '.join(amounts)}), '{mode}')"] * 2,
            ]
        )

    def window(self):
        x, pick = self.x, self.pick
        n = min(max(self.rank - pick([2, 2, 2, 1]), 1), 3)
        channels, kernel = f"{x}.shape[{-n - 1}]", [pick(["1", "2", "3"]) for _ in range(n)]
        stride, padding = pick([1, 1, 2]), pick([0, 1, 1, 2])
        options = f"stride={stride}, padding={padding}"
        pool = f"{pick([1, 2, 3])}, {pick([1, 2, None])}, {pick([0, 0, 1])}"
        ceil = f"ceil_mode={pick([True, False])}"
        depthwise = f"groups=int({channels}), {options}"
        convolutions = [
            f"F.conv{n}d({x}, {self.fresh([pick('12'), channels, *kernel])}, {options})",
            f"F.conv{n}d({x}, {self.fresh(['2', channels, *kernel])}, padding='same')",
            f"F.conv{n}d({x}, {self.fresh([channels, '1', *kernel])}, {depthwise})",
            f"F.conv_transpose{n}d({x}, {self.fresh([channels, '2', *kernel])}, {options})",
        ]
        return pick(
            [
                *convolutions,
                f"F.max_pool{n}d({x}, {pool}, dilation={pick([1, 2])}, {ceil})",
                f"F.avg_pool{n}d({x}, {pool}, {ceil})",
                f"F.adaptive_avg_pool{n}d({x}, {pick([1, 2])})",
                f"F.adaptive_max_pool{n}d({x}, {pick([1, 2])})",
                f"F.interpolate({x}, scale_factor=2)",
                f"F.batch_norm({x}, empty({x}.shape[1:2]), empty({x}.shape[1:2]))",
                f"F.group_norm({x}, 1)",
            ]
        )


VIEWS = ["permute", "getitem", "reshape", "view", "view"]
LAYOUTS = [*VIEWS, "copy", "elementwise", "elementwise", "reduce", "join", "in_place"]
COMPOSITES = ["composite", "composite", "attention", "permute", "getitem", "view"]
IMAGES = ["window", "window", "join", "elementwise", "copy", "permute", "getitem"]
