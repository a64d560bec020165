"""Words to an expression tree. Lark finds the nesting; `_fold` gives each operator its reach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import lark

from conjucheck.derivation.context import disambiguate
from conjucheck.derivation.lexer import Word, lex
from conjucheck.derivation.spellings import standardize
from conjucheck.derivation.tokens import Token, tokenize
from conjucheck.derivation.tree import Name, Node, NotUnderstood, number, symbol

_GRAMMAR = r"""
?start: sum | items GIVEN items -> conditional
sum: signs? product (signs product)*
signs: SIGN+
product: (factor | operator | TIMES | SLASH)+
operator: FUNCTION | BIG (SUB braced | SUP braced)* | PARTIAL (SUP braced)?
?factor: atom | factor SUP braced -> power | factor PRIME -> transpose | factor DAGGER -> pinv
?atom: SYMBOL -> symbol | NUMBER -> number | CONST -> const | INFINITY -> infinity
     | braced | group
     | FRAC braced braced -> fraction
     | SQRT braced -> sqrt
     | LBAR sum RBAR -> bars
     | LBARS sum RBARS -> norm
     | LANGLE sum COMMA sum RANGLE -> inner
     | (NORMAL | DENSITY | MOMENT) group -> applied
braced: LBRACE sum RBRACE | LBRACE sum (RELATION | OVER) sum RBRACE
group: OPEN items (GIVEN items)* CLOSE
items: sum (COMMA sum)*
%declare SIGN TIMES SLASH FUNCTION BIG SUB SUP PARTIAL PRIME SYMBOL NUMBER CONST INFINITY FRAC SQRT
%declare LBAR RBAR LBARS RBARS LANGLE RANGLE COMMA NORMAL DENSITY MOMENT LBRACE RBRACE RELATION
%declare DAGGER OVER OPEN CLOSE GIVEN
"""
_BINDERS = {r"\sum": "sum over", r"\prod": "product over", r"\int": "integral"}
_BY_ROW = ("t", "y", "x", r"\phi", r"\epsilon")
_DIFFERENTIAL = symbol(Name("d"))


def parse(tokens: Sequence[Token]) -> Node:
    words = disambiguate(lex(tokens)[1])
    if not words:
        raise NotUnderstood("one side is empty")
    try:
        tree: Any = _parser().parse(words)
    except lark.UnexpectedToken as error:
        word = error.token.value
        where = f"at {word.text}" if isinstance(word, Word) else "to its end: is a bracket missing?"
        raise NotUnderstood(f"the formula cannot be read {where}") from None
    assert isinstance(tree, Node)
    if tree.ops & {"operator", "partial"}:
        raise NotUnderstood("an operator has nothing to act on")
    return tree


@cache
def parse_latex(latex: str) -> Node:
    return parse(standardize(tokenize(latex)))


class _Words(lark.lexer.Lexer):
    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, words: list[Word]) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(word.kind, word) for word in words)


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer=_Words, transformer=_Builder())


type _Part = Node | lark.Token


def _word(part: _Part) -> Word:
    assert isinstance(part, lark.Token)
    word: Word = part.value
    return word


def _span(parts: Sequence[_Part]) -> tuple[int, int]:
    first, last = (p.span if isinstance(p, Node) else _word(p)[2:4] for p in (parts[0], parts[-1]))
    return first[0], last[1]


def _node(op: str, parts: Sequence[_Part], name: Name = Name()) -> Node:  # noqa: B008
    return Node(op, tuple(p for p in parts if isinstance(p, Node)), name, span=_span(parts))


class _Builder(lark.Transformer[lark.Token, Node]):
    """One method for each rule that does more than keep its children under its own name."""

    def __default__(self, rule: str, parts: list[_Part], _meta: object) -> Any:
        return lark.Tree(rule, list(parts)) if rule.startswith("_") else _node(str(rule), parts)

    def symbol(self, parts: list[_Part]) -> Node:
        word = _word(parts[0])
        return Node("symbol", name=word.name, bold=word.bold, span=_span(parts))

    def number(self, parts: list[_Part]) -> Node:
        word = _word(parts[0])
        if word.bold and word.text == "1":
            raise NotUnderstood("a bold 1 may be a vector of ones or the identity")
        return Node("number", number=float(word.text), span=_span(parts))

    def signs(self, parts: list[_Part]) -> Node:
        negative = sum(_word(part).text == "-" for part in parts) % 2
        return _node("minus" if negative else "plus", parts)

    def sum(self, parts: list[Node]) -> Node:
        terms: list[_Term] = []
        sign = None
        for part in parts:
            if part.op == "factors":
                terms.append((sign, list(part.args)))
            else:
                sign = part
        return _add(terms)

    def operator(self, parts: list[_Part]) -> Node:
        scripts = {
            _word(mark).kind: script for mark, script in zip(parts[1::2], parts[2::2], strict=True)
        }
        found = [scripts.get(kind, Node("none")) for kind in ("SUB", "SUP")]
        return replace(_node("operator", found, Name(_word(parts[0]).text)), span=_span(parts))

    def product(self, parts: list[_Part]) -> Node:
        items = [
            part if isinstance(part, Node) else _node(_word(part).kind.lower(), [part])
            for part in parts
        ]
        return _node("factors", items)

    def transpose(self, parts: list[_Part]) -> Node:
        return _node("transpose", parts, Name("'" if _word(parts[1]).text == "'" else ""))

    def power(self, parts: list[_Part]) -> Node:
        power = _node("power", parts)
        base, exponent = power.args
        return replace(power, op="exp", args=(exponent,)) if base == symbol(Name("e")) else power

    def braced(self, parts: list[_Part]) -> Node:
        if len(parts) == 3:
            return _node("group", parts, Name("{"))
        return _node("fraction" if _word(parts[2]).kind == "OVER" else "relation", parts)

    def group(self, parts: list[_Part]) -> Node:
        lists = _node("conditional", parts)
        if len(lists.args) > 1:
            given = tuple(item for items in lists.args[1:] for item in items.args)
            return replace(lists, args=(lists.args[0], Node("items", given)))
        group = replace(lists, op="group", args=lists.args[0].args)
        entry = _word(parts[-1]).name
        return _node("entry", [group], entry) if entry.sub else group

    def fraction(self, parts: list[_Part]) -> Node:
        fraction = _node("fraction", parts)
        return _derivative(fraction) or fraction

    def applied(self, parts: list[_Part]) -> Node:
        word, inside = _word(parts[0]), _node("", parts).args[0]
        if inside.op == "entry":
            raise NotUnderstood("a subscript follows a distribution")
        lists = inside.args if inside.op == "conditional" else (inside, Node("items"))
        first, second = (items.args for items in lists)
        if word.kind == "NORMAL":
            if len(first) + len(second) not in (2, 3) or (second and len(second) != 2):
                raise NotUnderstood("a normal distribution needs a mean and a covariance")
            arguments = (*first, *second)
            padded = arguments if len(arguments) == 3 else (Node("none"), *arguments)
            return Node("normal", padded, span=_span(parts))
        op = "density" if word.kind == "DENSITY" else word.text
        items = (Node("items", first), Node("items", second))
        return Node(op, items, word.name if op != "density" else Name(), span=_span(parts))


type _Term = tuple[Node | None, list[Node]]  # a sign, and the items after it


def _add(terms: list[_Term]) -> Node:
    added = []
    while terms:
        (sign, items), *terms = terms
        for at, item in enumerate(items):
            if count := _terms_in_reach(item, items[at + 1 :], terms):
                first = [(None, items[at + 1 :])] if items[at + 1 :] else []
                body = _add([*first, *terms[:count]])
                items, terms = [*items[: at + 1], _node("group", [body], Name("{"))], terms[count:]
                break
        if _is_operator(items[0], r"\partial"):
            term = _node("partial", [items[0].args[1], *items[1:]])
        else:
            term = _fold(_join_calls(items))
        added.append(Node(sign.op, (term,), span=_span([sign, term])) if sign else term)
    return added[0] if len(added) == 1 else _node("sum", added)


def _terms_in_reach(item: Node, rest: Sequence[Node], terms: Sequence[_Term]) -> int:
    """How many further terms an operator takes: argmax all, a sum those that hold its index."""
    if _is_operator(item, "argmax", "argmin", "max", "min", "lim"):
        return len(terms)
    is_unfinished = not rest and (_is_operator(item) or item.op in ("times", "slash"))
    count = min(int(is_unfinished), len(terms))
    if _is_operator(item, r"\sum"):
        index = next((n.name.base for n in item.args[0].walk() if n.op == "symbol"), None)
        for position, (_, items) in enumerate(terms, start=1):
            nodes = [node for other in items for node in other.walk()]
            if any(_is_operator(n, r"\sum", r"\prod") or n.op.endswith(" over") for n in nodes):
                break
            if any(n.name.sub == index and n.name.base in _BY_ROW for n in nodes):
                count = position
    return count


def _is_operator(node: Node, *texts: str) -> bool:
    return node.op == "operator" and (not texts or node.name.base in texts)


def _derivative(fraction: Node) -> Node | None:
    """Read d f / d x. With no f it is an operator, which acts on what follows."""

    def differential(part: Node) -> tuple[Node, list[Node]] | None:
        part = part.bare
        if part.op == "partial":
            return part.args[0], list(part.args[1:])
        factors = list(part.args) if part.op == "product" else [part]
        return (Node("none"), factors[1:]) if factors[0] == _DIFFERENTIAL else None

    above, below = map(differential, fraction.args)
    if not (above and below and below[1]):
        return None
    variables = [item for item in below[1] if not _is_operator(item)]
    order = Node("none") if above[0].op == "none" else number(2)
    variable = next((node for node in variables[0].walk() if node.op == "symbol"), variables[0])
    if len({name for item in variables for name in item.names}) != 1:
        raise NotUnderstood("a mixed derivative is not checked")
    operator = Node("operator", (variable, order), Name(r"\nabla"), span=fraction.span)
    if not above[1]:
        return operator
    return replace(_fold([operator, *_join_calls(above[1])]), span=fraction.span)


def _join_calls(items: list[Node]) -> list[Node]:
    """Make a call of a symbol before brackets that hold only symbols: phi(x), E(w), k(x, x')."""
    joined: list[Node] = []
    for item in items:
        brackets = item
        while brackets.op in ("power", "transpose"):
            brackets = brackets.args[0]
        before = joined[-1] if joined else Node("none")
        head = before.args[0] if before.op in ("power", "transpose") else before
        listed = brackets.args
        if brackets.op == "conditional":
            listed = brackets.args[0].args + brackets.args[1].args
        if (
            head.op == "symbol"
            and (
                brackets.op == "conditional" or (brackets.op == "group" and not brackets.name.base)
            )
            and (len(listed) > 1 or listed[0].op == "symbol")
        ):
            span = _span([before, brackets])
            call = before.substitute(head, Node("call", (head, *listed), span=span))
            whole = item.substitute(brackets, replace(call, span=span))
            joined[-1] = replace(whole, span=_span([before, item]))
        else:
            joined.append(item)
    return joined


def _fold(items: list[Node]) -> Node:
    """Multiply neighbours. A sum, integral or derivative reaches to the end of the term."""
    factors: list[Node] = []
    while items:
        item, *items = items
        if item.op == "times":
            if not (factors and items):
                raise NotUnderstood("a product lacks a factor")
            factors.append(item)
        elif item.op == "slash":
            reach = _reach(items)
            if not (factors and reach):
                raise NotUnderstood("a quotient lacks a part")
            below = [_fold([part]) for part in items[:reach]] if _plain(items[:reach]) else None
            divisor = _node("items", below or [_fold(items[:reach])])
            factors = [_node("quotient", [_product(factors), divisor])]
            items = items[reach:]
        elif not _is_operator(item):
            factors.append(item)
        elif not items:
            if factors or item.name.base != r"\nabla":
                raise NotUnderstood(f"{item.name.base} has nothing to act on")
            return item
        elif item.name.base in ("ln", "exp", "det", "trace", "diag"):
            reach = _function_reach(items)
            factors.append(_node(item.name.base, [_fold(items[:reach])]))
            factors[-1] = replace(factors[-1], span=_span([item, factors[-1]]))
            items = items[reach:]
        else:
            bound, items = _bind(item, items)
            factors.append(bound)
    return _product(factors)


def _plain(items: Sequence[Node]) -> bool:
    return not any(map(_is_operator, items))


def _product(factors: list[Node]) -> Node:
    if len(factors) == 1:
        return factors[0]
    return _node("product", factors)


def _reach(items: Sequence[Node]) -> int:
    """How many items come before the next explicit product, quotient or operator."""
    for index, item in enumerate(items):
        if item.op in ("times", "slash") or (index and _is_operator(item)):
            return index if index or not _is_operator(item) else len(items)
    return len(items)


def _function_reach(items: Sequence[Node]) -> int:
    """ln(a) b is ln(a) times b, but ln 2 pi and ln p(t|w) p(w) take the whole product."""
    first = items[0]
    if _is_operator(first):
        return len(items)
    if first.op == "group" and not (first.name.base and len(items) > 1 and first.bare.names):
        return 1
    if first.op in ("density", "normal"):
        return len(items)
    return max(1, _reach(items))


def _is_differential(item: Node) -> bool:
    return (item.args[0] if item.op == "power" else item) == _DIFFERENTIAL


def _bind(operator: Node, items: list[Node]) -> tuple[Node, list[Node]]:
    """Apply an operator that binds a variable; return the result and the items left over."""
    kind, (below, above) = operator.name.base, operator.args
    below = below.bare
    rest: list[Node] = []
    if kind == r"\int":
        places = [i for i, item in enumerate(items[:-1]) if _is_differential(item)]
        if not places:
            raise NotUnderstood("the integral has no differential such as dw")
        at = places[-1]
        below = items[at + 1]
        items, rest = (items[:at], items[at + 2 :]) if at else (items[2:], [])
        items = items[:-1] if items and items[-1].op == "times" else items
        if not items:
            raise NotUnderstood("the integral has no integrand")
    elif kind == r"\partial":
        raise NotUnderstood(r"\partial stands outside a fraction")
    op = _BINDERS.get(kind, "derivative" if kind == r"\nabla" else kind)
    body = _fold(items)
    return Node(op, (body, below, above.bare), span=_span([operator, body])), rest
