"""The templates, and the filters through which users' text and numbers reach them."""

import math
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from conjucheck.report.mathml import mathml
from conjucheck.text import counted, printable


def render(template: str, /, **context: object) -> str:
    """Fill a template. Every value is escaped unless it is Markup."""
    return _environment().get_template(template).render(context)


def encoded(text: str) -> bytes:
    """UTF-8, with an escape for any stray byte that came in with a file's name."""
    return text.encode("utf-8", "backslashreplace")


def svg_address(svg: str) -> str:
    """A picture as the address of an <img>, where its styles and ids cannot meet the page's."""
    return "data:image/svg+xml;base64," + b64encode(encoded(svg)).decode()


def number(value: float, error: float = math.nan) -> str:
    """Write `value` down to the second digit of `error`, or else with four digits."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else f"{'' if value > 0 else '-'}\N{INFINITY}"
    if not 0 < error < math.inf:
        return f"{value:.4g}"
    size = math.floor(math.log10(max(abs(value), error)))
    last = max(math.floor(math.log10(error)) - 1, size - 15)
    if size >= -5 and size < 12:
        return f"{value:z.{max(-last, 0)}f}"
    return f"{value:z.{size - last}e}"


def _prose(text: str) -> Markup:
    """Set what a message has between backticks as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        parts = [text]
    forms = Markup("{}"), Markup("<code>{}</code>")
    return Markup().join(forms[index % 2].format(part) for index, part in enumerate(parts))


def _name(text: str) -> Markup:
    """Isolate a name, so that a right-to-left one does not reorder its neighbours."""
    return Markup("<bdi>{}</bdi>").format(printable(text))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("conjucheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "mathml": mathml,
        "name": _name,
        "number": number,
        "prose": _prose,
    }
    return environment
