"""The exact posterior of a table, as the terminal and JSON show it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import closed_form as cf
from conjucheck import text
from conjucheck.inputs.dataset import NewRows
from conjucheck.result import SCHEMA_VERSION, jsonable

_PREDICTIONS_SHOWN = 1000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A posterior, how its table was read, and any predictions for new rows."""

    subject: str
    posterior: cf.Posterior
    rows_dropped: int
    notes: tuple[str, ...]
    level: float  # of the central intervals
    new_rows: NewRows | None = None
    prediction: cf.Prediction[Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, with null for a moment or an evidence that does not exist."""
        posterior, sigma = self.posterior, None
        if isinstance(posterior, cf.NormalInverseGamma):
            [summary] = _records(self._summary(posterior.sigma))
            sigma = summary | {"a": posterior.a, "b": posterior.b}
        record: dict[str, Any] = jsonable(
            {
                "schema_version": SCHEMA_VERSION,
                "kind": "fit",
                "subject": self.subject,
                "notes": self.notes,
                "rows_used": posterior.rows,
                "rows_dropped": self.rows_dropped,
                "level": self.level,
                "weights": list(_records(self._weights())),
                "sigma": sigma,
                "log_evidence": posterior.log_evidence,
                "predictions": list(_records(self._predictions())) if self.prediction else None,
            }
        )
        return record

    def __str__(self) -> str:
        posterior = self.posterior
        tails = [f"{50 * (1 + side * self.level):.6g}%" for side in (-1, 1)]
        rows = list(_records(self._weights()))
        noise = "known"
        if isinstance(posterior, cf.NormalInverseGamma):
            rows += _records({"name": ["sigma"]} | self._summary(posterior.sigma))
            noise = "unknown"
        lines = [
            f"{self.subject} (N = {posterior.rows:,}, D = {posterior.dim:,}, {noise} noise)",
            *self.notes,
            "",
            text.table(["", "mean", "sd", *tails], [_cells(row) for row in rows]),
        ]
        if isinstance(posterior, cf.NormalInverseGamma):
            lines += ["", f"Each weight is Student-t with {posterior.df:g} degrees of freedom."]
        if posterior.log_evidence is not None:
            lines += ["", f"Log evidence: {posterior.log_evidence:.10g}"]
        if self.new_rows and self.prediction:
            lines += ["", *self._prediction_lines(self.new_rows.unit, tails)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Fit: {self.subject}>"

    def _repr_html_(self) -> str | None:
        return self.posterior._repr_html_()

    def _summary(self, marginal: Any) -> dict[str, Any]:
        lower, upper = marginal.interval(self.level)
        return {"mean": marginal.mean, "sd": marginal.sd, "lower": lower, "upper": upper}

    def _weights(self) -> dict[str, Any]:
        return {"name": self.posterior.names} | self._summary(self.posterior.marginal())

    def _predictions(self) -> dict[str, Any]:
        """Plain keys are for the noisy t_*, and those that start with latent_ for f_*."""
        assert self.new_rows
        assert self.prediction
        latent = self._summary(self.prediction.latent)
        columns = {"row": self.new_rows.places, "mean": latent.pop("mean")}
        if self.prediction.has_noise:
            columns |= self._summary(self.prediction.noisy)
        return columns | {f"latent_{key}": value for key, value in latent.items()}

    def _prediction_lines(self, unit: str, tails: Sequence[str]) -> list[str]:
        columns = self._predictions()
        noisy = "sd" in columns
        titles = {"row": unit, "mean": "mean", "latent_sd": "sd of f_*"}
        titles |= {"sd": "sd of t_*"} if noisy else {}
        bounds = ("lower", "upper") if noisy else ("latent_lower", "latent_upper")
        titles |= dict(zip(bounds, tails, strict=True))
        shown = _records({key: columns[key][:_PREDICTIONS_SHOWN] for key in titles})
        hidden = len(columns["row"]) - _PREDICTIONS_SHOWN
        interval = (
            "t_*, a new observation" if noisy else "f_*; t_* needs the new rows' noise column"
        )
        return [
            f"Predictions. f_* is noise-free; the interval is for {interval}.",
            text.table(list(titles.values()), [_cells(row) for row in shown], left=0),
            *([f"... and {text.counted(hidden, 'more row')}; --json has all."] * (hidden > 0)),
        ]


def _records(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    lists = [v if isinstance(v, list | tuple) else np.ravel(v).tolist() for v in columns.values()]
    for row in zip(*lists, strict=True):
        yield dict(zip(columns, row, strict=True))


def _cells(record: Mapping[str, Any]) -> list[str]:
    """Six digits, and more where the sd is so small that six would hide it."""
    digits, mean, sd = 6, record["mean"], record.get("latent_sd", record.get("sd"))
    if 0 < sd < abs(mean) < math.inf:
        digits = min(max(digits, math.ceil(math.log10(abs(mean)) - math.log10(sd)) + 2), 12)

    def cell(key: str, value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return "undefined" if math.isnan(value) else f"{value:.{6 if 'sd' in key else digits}g}"

    return [cell(key, value) for key, value in record.items()]
