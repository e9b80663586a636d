"""Lists the facts that a proof about a loop nest rests on, beyond those that the user stated.

A fact is listed wherever the proof may have used it. Listing one too many is harmless.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from symshape_solver import TRUE, Condition, compare, conjuncts, defined

from ...ir.buffer import Buf
from ...ir.stmt import Axis
from ...symbolic.given import unstated
from ...syntax.printer import show
from ..trace.sites import Loop, Requirement, Site
from .analyser import KernelAnalyser

NO_OVERFLOW = "int64 arithmetic does not overflow"


class Premises:
    """`stated` has the user's assumptions, where the kernel's environment does not tell them apart.

    The checks fill in what they could not prove: the accesses that may be `out_of_bounds`, the
    `unmet` requirements, and the loops that have an axis and may be `racy`.
    """

    def __init__(self, analyser: KernelAnalyser, stated: Sequence[Condition] = ()) -> None:
        self.analyser, self.stated = analyser, stated
        self.storage = analyser.kernel._storage
        self.outer_storages = set(map(self.storage, analyser.kernel.buffers))
        self.out_of_bounds: list[Site] = []
        self.unmet: list[Requirement] = []
        self.racy: list[Loop] = []

    def of_instances(self, sites: Sequence[Site]) -> tuple[str, ...]:
        """List those of a claim about each instance of these sites by itself."""
        return tuple(dict.fromkeys(self._facts(sites, (), None)))

    def of_pairs(self, sites: Sequence[Site], loop: Loop | None = None) -> tuple[str, ...]:
        """List those of a claim about which of these sites meet, in the loop or anywhere."""
        return tuple(dict.fromkeys(self._facts(sites, sites, loop)))

    def of_unchecked_pairs(self) -> tuple[str, ...]:
        """List those of a claim about which sites meet, where nothing else has been checked."""
        program = self.analyser.program
        self.unmet = program.requirements
        return (*self.of_pairs(program.sites), "every access is in bounds")

    def _facts(
        self, sites: Sequence[Site], paired: Sequence[Site], loop: Loop | None
    ) -> Iterator[str]:
        analyser, program = self.analyser, self.analyser.program
        symbols, loaded = self._inputs(sites)
        if self._unstated:
            related = set(analyser.given.connected(symbols & analyser.given.ranges.keys())[0])
            yield from (show(fact) for fact in self._unstated if fact.symbols & related)
        own, meeting = set(sites), set(paired)
        if self.unmet:
            path = {part for site in sites for part in site.path}
            yield from (r.text for r in self.unmet if r.holds in path and r.site not in own)
        # Loads of one element are equal only if no write reaches it under another name.
        touched = {site.target: None for site in paired if isinstance(site.target, Buf)}
        yield from self._apart(_written(paired), touched)
        yield from self._apart(self._ever_written, loaded) if loaded else ()
        for access in self.out_of_bounds:
            harmful = access.target in loaded or (bool(loaded) and access.type.is_write)
            if access in meeting or (harmful and access not in own):
                yield f"the accesses of {access.target.name} are in bounds"
        for racy in self.racy if loaded or program.scalar_sites else ():
            if racy is not loop:
                yield f"the iterations of {racy.key} do not race"
        if loop is not None and self._needs_joining(loop, _written(paired), touched):
            yield f"the iterations of {loop.key} start and finish together"
        if program.may_overflow:
            yield NO_OVERFLOW

    def _needs_joining(self, loop: Loop, written: list[Buf], touched: Collection[Buf]) -> bool:
        """Tell whether the loop's ends must order accesses. They do in the IR, not on a GPU."""
        if loop.axis in (None, Axis.PARALLEL):
            return False
        changed, reached = (set(map(self.storage, buffers)) for buffers in (written, touched))
        for site in self.analyser.program.sites:
            if site.indices is None or site.storage not in reached:
                continue
            around = site.loops[site.private_depth : loop.depth - 1]
            apart = loop not in site.loops or any(outer.axis is None for outer in around)
            if apart and (site.type.is_write or site.storage in changed):
                return True
        return False

    def _inputs(self, sites: Iterable[Site]) -> tuple[set[str], dict[Buf, None]]:
        """Find the symbols that the sites depend on, and the buffers whose contents they do."""
        analyser, symbols = self.analyser, set[str]()
        for site in sites:
            dims = site.target.dims if isinstance(site.target, Buf) else ()
            parts = (*site.path, *(site.indices or ()), *(site.element or ()))
            symbols.update(*(part.symbols for part in parts), *(d._poly.symbols for d in dims))
            symbols |= self._required.get(site, TRUE).symbols
        loaded: dict[Buf, None] = {}
        pending = sorted(symbols & analyser.program.unknowns.keys())
        for name in pending:
            if load := analyser.loaded(name, 0):
                loaded[load.buf] = None
                new = {inner for index in load.element for inner in index.symbols} - symbols
                symbols |= new
                pending += sorted(new & analyser.program.unknowns.keys())
        return symbols, loaded

    def _apart(self, written: Iterable[Buf], others: Collection[Buf]) -> Iterator[str]:
        """Only the parameters' storages can overlap. How views of one storage do is known."""
        outer = {b: own for b in others if (own := self.storage(b)) in self.outer_storages}
        for buf in written:
            if (own := self.storage(buf)) not in self.outer_storages:
                continue
            outer.pop(buf, None)
            if names := [b.name for b, storage in outer.items() if storage is not own]:
                yield f"{buf.name} does not overlap {' or '.join(names)}"

    @cached_property
    def _ever_written(self) -> list[Buf]:
        return _written(self.analyser.program.sites)

    @cached_property
    def _required(self) -> dict[Site, Condition]:
        return {r.site: r.holds for r in self.analyser.program.requirements}

    @cached_property
    def _unstated(self) -> list[Condition]:
        """These are the recorded guards, and that the parameters' shapes exist."""
        kernel, given = self.analyser.kernel, self.analyser.given
        taken = [guard._passes for guard in kernel.env.guards]
        for buf in kernel.buffers:
            taken += (defined(size._poly) for size in buf._geometry)
            taken += (compare(size._poly, ">=", 0) for size in buf.dims)
        parts = dict.fromkeys(part for fact in taken for part in conjuncts(fact))
        candidates = [part for part in parts if not given.is_evident(part)]
        if not candidates:
            return []
        stated = [*self.stated, *(fact._passes for fact in kernel.env.guards.assumptions)]
        known = given.without_conditions().assuming((*stated, *kernel.env._scoped()))
        return unstated(known, candidates, self.analyser.budget)


def _written(sites: Iterable[Site]) -> list[Buf]:
    stores = (site for site in sites if site.type.is_write and site.indices is not None)
    return list({site.target: None for site in stores if isinstance(site.target, Buf)})
