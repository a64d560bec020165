"""The textbook formulas in exact rational arithmetic, sharing no code with closed_form."""

from dataclasses import dataclass, field

import mpmath
import numpy as np
from flint import fmpq, fmpq_mat

import closed_form as cf

POWER = {"sd": -2, "variance": -1, "cov": -1, "precision": 1}


@dataclass
class Case:
    Phi: np.ndarray
    t: np.ndarray
    prior: object
    noise: dict = field(default_factory=dict)
    label: str = ""

    def fit(self):
        return cf.posterior(self.Phi, self.t, self.prior, **self.noise)

    def repeated(self, copies):
        return self.rows(np.arange(copies * len(self.t)) % len(self.t))

    def rows(self, index):
        noise = {key: v[index] if np.ndim(v) else v for key, v in self.noise.items()}
        return Case(self.Phi[index], self.t[index], self.prior, noise, self.label)


def rational(x):
    return fmpq(*float(x).as_integer_ratio())


def matrix(values):
    values = np.asarray(values, dtype=float)
    values = values[:, None] if values.ndim == 1 else values
    return fmpq_mat(*values.shape, [rational(x) for x in values.flat])


def real(q):
    return mpmath.mpf(int(q.p)) / int(q.q)


def prior_precision(prior, D):
    """A_0, m_0, the number of flat weights, and |A_0| if there are none."""
    A_0 = fmpq_mat(D, D)
    if isinstance(prior, cf.Flat):
        return A_0, fmpq_mat(D, 1), D, None
    form, scale = prior.given
    proper = [i for i in range(D) if i not in prior.flat]
    if scale.ndim == 2:
        block = matrix(scale[np.ix_(proper, proper)])
        block = (block + block.transpose()) / 2
    else:
        block = matrix(np.diag(np.broadcast_to(scale, D)[proper]))
    block = {"precision": lambda: block, "cov": block.inv, "sd": lambda: (block * block).inv()}[
        form
    ]()
    for a, i in enumerate(proper):
        for b, j in enumerate(proper):
            A_0[i, j] = block[a, b]
    m_0 = matrix(np.broadcast_to(prior.mean, D))
    return A_0, m_0, D - len(proper), None if prior.flat else block.det()


class Exact:
    def __init__(self, case, copies=1):
        """The posterior of `case`, with each row taken `copies` times."""
        N, D = case.Phi.shape
        Phi, t = matrix(case.Phi), matrix(case.t)
        betas = [fmpq(1)] * N
        for keyword, value in case.noise.items():
            power = POWER[keyword.removeprefix("noise_")]
            betas = [rational(v) ** power for v in np.broadcast_to(value, N)]
        BPhi = copies * fmpq_mat(N, D, [x * betas[k // D] for k, x in enumerate(Phi.entries())])
        A_0, m_0, flat, det_0 = prior_precision(case.prior, D)

        A = A_0 + BPhi.transpose() * Phi
        self.S = A.inv()
        self.m = self.S * (A_0 * m_0 + BPhi.transpose() * t)
        misfit = ((self.m - m_0).transpose() * A_0 * (self.m - m_0))[0, 0]
        misfit += copies * sum(
            beta * r * r for beta, r in zip(betas, (t - Phi * self.m).entries(), strict=True)
        )

        self.variance_unit, self.df, self.log_evidence = fmpq(1), None, None
        with mpmath.workdps(60):
            log_fit = -real(misfit) / 2
            if not case.noise:
                a_0, b_0 = rational(case.prior.a), rational(getattr(case.prior, "b", 0))
                a, b = a_0 + fmpq(copies * N - flat, 2), b_0 + misfit / 2
                self.variance_unit, self.df = b / a, float(2 * a)
                if det_0 is not None:
                    log_fit = real(a_0) * mpmath.log(real(b_0)) - mpmath.loggamma(real(a_0))
                    log_fit -= real(a) * mpmath.log(real(b)) - mpmath.loggamma(real(a))
            if det_0 is not None:
                logs = copies * mpmath.fsum(
                    mpmath.log(real(beta) / (2 * mpmath.pi)) for beta in betas
                )
                self.log_evidence = float((logs + mpmath.log(real(det_0 / A.det()))) / 2 + log_fit)
        self.mean, self.scale = self.project(np.eye(D))

    def project(self, rows):
        """The location and scale of each entry of rows @ w."""
        rows = matrix(rows)
        cov = rows * self.S * rows.transpose() * self.variance_unit
        with mpmath.workdps(30):
            means = [float(real(x)) for x in (rows * self.m).entries()]
            scales = [float(mpmath.sqrt(real(cov[i, i]))) for i in range(rows.nrows())]
        return np.array(means), np.array(scales)

    def error(self, post, rows=None):
        """The worst error on the scale of the twelve-digit promise, with projections on `rows`."""
        errors = [marginal_error(post.marginal(), self.mean, self.scale)]
        if rows is not None:
            errors.append(marginal_error(post.predict(rows).latent, *self.project(rows)))
        assert (post.log_evidence is None) == (self.log_evidence is None)
        if self.log_evidence is not None:
            size = max(abs(self.log_evidence), 1)
            errors.append(abs(post.log_evidence - self.log_evidence) / size)
        return np.max(errors)


def marginal_error(marginal, location, scale):
    assert (marginal.scale[scale == 0] == 0).all()
    used = scale > 0
    mean_errors = (
        np.abs(marginal.location - location)[used] / np.maximum(abs(location), scale)[used]
    )
    return np.max([*mean_errors, *np.abs(marginal.scale[used] / scale[used] - 1), 0])
