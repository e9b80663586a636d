"""Checks wrappers of liger-kernel and fla-core, unchanged, forward and backward, with sizes from 1.

    python -m benchmarks.wrappers [--only TEXT] [--short] [--timeout-ms N] [--verbose]

`--short` takes one element off the last dimension of each tensor in each launch, in turn, and lists
those for which `in_bounds` is still proved. Only a kernel that never touches that end may be there.
"""

import argparse
import statistics
import time
import warnings
from collections import Counter
from dataclasses import replace
from importlib import import_module

from symshape.errors import SymshapeError
from symshape.torch import check_launches
from symshape.torch.launches.checking import env_of
from symshape.torch.launches.paths import assuming, union
from symshape.torch.launches.tracing import Call, trace_all
from symshape.triton.checks.deciding import Decider
from symshape.triton.semantics.records import PROPERTIES
from symshape.triton.semantics.values import HostTensor
from symshape_solver import Budget, OutOfTime

from .third_party.operators import operators
from .third_party.replaying import replays


def rows(options):
    for label, module, name, args, kwargs, backward in operators():
        if not options.only or any(text in label for text in options.only):
            function = getattr(import_module(module), name)
            yield label, Call(getattr(function, "apply", function), tuple(args), kwargs, backward)


def outcome(call, launch, check, finding):
    example = finding.counterexample
    if example and not replays(call, launch.report.kernel, check, example):
        return "not replayed"
    return finding.verdict


def whole(options):
    verdicts, checks, times = Counter(), Counter(), []
    for label, call in rows(options):
        start, settings = time.process_time(), {"timeout_ms": options.timeout_ms, **call.kwargs}
        try:
            report = check_launches(call.function, *call.args, backward=call.backward, **settings)
        except SymshapeError as error:
            verdicts["error"] += 1
            print(f"{label:44} error: {error}", flush=True)
            continue
        times.append(time.process_time() - start)
        found = [(e, name, getattr(e.report, name)) for e in report.launches for name in PROPERTIES]
        own = Counter(outcome(call, *each) for each in found)
        is_decided = not report.uncovered and own.keys() <= {"proved", "refuted"}
        verdicts[report.verdict if is_decided or report.verdict == "unknown" else "in part"] += 1
        checks += own
        print(
            f"{label:44} {report.verdict:8} {times[-1]:5.1f} s {report.paths:3} paths {dict(own)}"
        )
        if options.verbose:
            for sizes in report.uncovered:
                print(f"    not covered where {sizes.where}: {sizes.cause}")
            for each, name, finding in found:
                if finding.verdict != "proved":
                    print(f"    {each.report.kernel} {name}: {finding}", flush=True)
    print(f"wrappers: {dict(verdicts)}; `in part` is refuted, with something not decided")
    print(f"checks: {dict(checks)}; median CPU time {statistics.median(times):.1f} s")


def shortened(launch, name):
    view = launch.arguments[name].view
    short = replace(view, sizes=(*view.sizes[:-1], view.sizes[-1] - 1))
    return replace(launch, arguments={**launch.arguments, name: HostTensor(short)})


def one_short(options):
    verdicts = Counter()
    for label, call in rows(options):
        env = env_of((call.args, call.kwargs))
        for site in trace_all(call, env, Budget(options.timeout_ms)).sites.values():
            facts = assuming(site.facts, union(site.routes, site.facts))
            for name, value in site.launches[0].arguments.items():
                if isinstance(value, HostTensor) and value.view.sizes:
                    launches = [shortened(launch, name) for launch in site.launches]
                    try:
                        decider = Decider(site.kernel, launches, facts, Budget(options.timeout_ms))
                        verdict = decider.decide("in_bounds").verdict
                    except (SymshapeError, OutOfTime):
                        verdict = "unknown"
                    if verdict == "proved":
                        records = (model.record for model in decider.consulted)
                        is_used = any(a.pointer == name for r in records for a in r.accesses)
                        verdict = "proved" if is_used else "never accessed"
                        print(f"{label}: {site.kernel.name}: `{name}`: {verdict}", flush=True)
                    verdicts[verdict] += 1
    print(dict(verdicts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="a part of a wrapper's label")
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--timeout-ms", type=float, default=20_000)
    parser.add_argument("--verbose", action="store_true")
    warnings.simplefilter("ignore")
    given = parser.parse_args()
    (one_short if given.short else whole)(given)
