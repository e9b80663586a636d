"""Read what PyTorch says while it traces: a refused export, or a branch on data."""

import re
from collections.abc import Iterator
from functools import partial

from ..scanning import PATH
from .passage import Message, MessageKind, Passage, Reader, loose, range_end

_EXPORT = MessageKind.EXPORT
_TRAILER = 8000  # characters between a claim and the end of its message
_SATISFY = re.compile(loose("satisfy the generated guard"))
_UNHINTED = re.compile(loose("(unhinted:"))
_DIMENSION = re.compile(loose("for dimension"))
_DIM = r"(?:\d+\*)?\w+(?:[-+]\d+)?"


def _export_guard(passage: Passage) -> Iterator[Message]:
    satisfy = passage.find(_SATISFY)
    header = passage.squeezed(satisfy.start() - passage.at) if satisfy else passage.squeezed()
    _, _, reason = header.partition("arevalidbecause")
    if old := re.match(r"(.+?)wasinferredtobeaconstant\((\d+)\)", reason):
        yield passage.message(_EXPORT, f"{old[1]} == {old[2]}")
        return
    size, is_ranged, span = header.partition("inthespecifiedrange")
    ends = re.fullmatch(r"(?:(\d+)<=)?.*?(?:<=(\d+))?", span)
    if not (satisfy and size and is_ranged and ends):
        yield passage.unreadable(_EXPORT)
        return
    dim, source = size.split("=", 1) if "=" in size else ("", size)
    message = passage.after(satisfy.end()).claim(_EXPORT)
    if re.fullmatch(_DIM, dim):
        message.dims[source] = dim
    low, high = range_end(ends[1] or "-oo"), range_end(ends[2] or "oo")
    message.ranges[message.dims.get(source, source)] = (low, high)
    yield message


def _specialised(passage: Passage) -> Iterator[Message]:
    pattern = r"(.+?)asdynamicbutyourcodespecializedittobeaconstant\((\d+)\)"
    match = re.match(pattern, passage.squeezed())
    yield (
        passage.message(_EXPORT, f"{match[1]} == {match[2]}")
        if match
        else passage.unreadable(_EXPORT)
    )


def _hinted_dynamic(passage: Passage) -> Iterator[Message]:
    value = re.search(r"(?:staticshapeof|duetohintof)(\d+)fordimension", passage.squeezed())
    dimension = passage.find(_DIMENSION)
    size = dimension and re.match(PATH, passage.after(dimension.end()).expression().text)
    if value and size and (whole := re.match(r".*\]", size[0])):
        yield passage.message(_EXPORT, f"{whole[0]} == {value[1]}")
    else:
        yield passage.unreadable(_EXPORT)


def _relation(passage: Passage) -> Iterator[Message]:
    dim = rf"({_DIM})=(L\[[^=]+?\])"
    sizes, is_related, relation = passage.squeezed().partition("mustalwaysbe")
    if relation.startswith("equal"):
        match = re.fullmatch(rf"{dim}and{dim}", sizes)
    else:
        pattern = rf"{dim}relatedtothevaluesof{dim}by[^=]+=([^.]+)\."
        match = re.match(pattern, sizes + relation)
    if match:
        other = match[3] if relation.startswith("equal") else match[5]
        variables = {match[1]: match[2], match[3]: match[4]}
        yield passage.message(_EXPORT, f"{match[1]} == {other}", variables=variables)
    elif is_related or "L[" in sizes[:100]:  # Prose may begin with these words too.
        yield passage.unreadable(_EXPORT)


def _data_dependent(kind: MessageKind, passage: Passage) -> Iterator[Message]:
    """The first spelling has the example's sizes put in, so it may be just `False`."""
    if unhinted := passage.find(_UNHINTED, 2 * len(passage.expression().text) + 200):
        passage = passage.after(unhinted.end())
    message = passage.claim(kind, is_value=kind is MessageKind.CONSTANT)
    after = passage.squeezed(2 * len(message.text) + 200)
    if listed := re.search(r"\(Size-likesymbols:([\w,]+)\)", after):
        message.size_like = tuple(listed[1].split(","))
    # The last lines say "derived by replacing `u0` with n or x.shape[0], ...".
    trailer = passage.log.text[passage.at : min(passage.at + _TRAILER, passage.end)]
    message.variables = dict(re.findall(rf"`(\w+)`\swith\s({PATH})(?=,\s|\s(?:or|in)\s)", trailer))
    yield message if unhinted or message.text not in ("True", "False") else passage.unreadable(kind)


READERS: dict[str, Reader] = {
    "Not all values of": _export_guard,
    "You marked": _specialised,
    "Received user-specified": _hinted_dynamic,
    "The values of": _relation,
    "Could not guard on data-dependent expression": partial(_data_dependent, MessageKind.DATA),
    "Could not extract specialized integer from data-dependent expression": partial(
        _data_dependent, MessageKind.CONSTANT
    ),
}
