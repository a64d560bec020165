"""Finds the links that an author has exempted with the comment "conjucheck: skip"."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from conjucheck.derivation.source import Source
from conjucheck.derivation.statements import Part, Statement


def exempt_parts(source: Source, statements: Sequence[Statement]) -> frozenset[Part]:
    """A comment exempts its own line. Alone on a line, it exempts the next row or formula."""
    links = [
        (part, statement.chain.formula, (part.side.sign or part.side.tokens)[0].start)
        for statement in statements
        for part in statement.parts[1:] or statement.parts
    ]
    starts = [start for _, _, start in links]
    exempt: set[Part] = set()
    for offset in source.exemptions:
        first, last = source.line_span(offset)
        found = links[bisect_left(starts, first) : bisect_right(starts, last - 1)]
        before, after = bisect_left(starts, first) - 1, bisect_left(starts, last)
        if not found and source.text[first:last].strip("\0 \t\n"):
            # The line ends a formula, or a side that began above; or else it opens a display.
            if before >= 0 and links[before][1].end > first:
                within = links[before][1].end > last
                found = (
                    [links[before]] if within else [x for x in links if x[1] is links[before][1]]
                )
            elif after < len(links) and links[after][1].start < last:
                found = [link for link in links if link[1] is links[after][1]]
        elif not found and after < len(links):
            _, formula, start = links[after]
            end = formula.end if formula.start >= last else source.line_span(start)[1]
            if not source.text[last : formula.start].strip("\0 \t\n") or not formula.display:
                found = links[after : bisect_left(starts, end)]
        exempt.update(part for part, _, _ in found)
    return frozenset(exempt)
