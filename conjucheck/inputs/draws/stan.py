"""What the comments of a CmdStan or RStan CSV file say about its rows."""

import math
import re
from itertools import takewhile
from pathlib import Path

from conjucheck.errors import InputError
from conjucheck.inputs.files import open_text

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")


def rows_before_draws(file: Path, encoding: str) -> int:
    """How many of the first rows are saved warm-up, or otherwise not draws."""
    with open_text(file, encoding) as (text, _):
        comments = takewhile(lambda line: line.startswith("#") or not line.strip(), text)
        settings = {match[1]: match[2] for line in comments if (match := _SETTING.match(line))}
    method = settings.get("method", "sample")
    if method in {"optimize", "diagnose"}:
        raise InputError(f"{file} holds the output of Stan's {method} method, which has no draws.")
    if method == "variational":
        return 1  # the mean of the approximation
    saved = settings.get("save_warmup", "0").lower() in {"1", "true"}
    if not saved or settings.get("algorithm") == "fixed_param":
        return 0
    warm_up = settings.get("num_warmup", settings.get("warmup", ""))
    thin = settings.get("thin", "1")
    if not (warm_up.isdecimal() and thin.isdecimal() and int(thin)):
        raise InputError(f"{file} holds warm-up draws (save_warmup), but does not say how many.")
    return math.ceil(int(warm_up) / int(thin))
