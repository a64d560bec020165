"""Which line is blamed, what mends it, and what is left unchecked."""

import numpy as np
import pytest

from conjucheck.derivation import check_derivation_text as check

MEAN = r"S_N (S_0^{-1} m_0 + \beta \Phi^T t)"
QUADRATIC = r"-\frac12 w^T A w"


def statuses(text, **options):
    return [step.status for step in check(text, **options).steps]


def align(*rows):
    return "\\begin{align}\n" + " \\\\\n".join(rows) + "\n\\end{align}"


def test_lines_that_carry_an_error_or_return_from_it_are_not_blamed():
    result = check(
        align(
            rf"m_N &= {MEAN}",
            r"&= S_N S_0^{-1} m_0 - \beta S_N \Phi^T t",
            r"&= -\beta S_N \Phi^T t + S_N S_0^{-1} m_0",
            r"&= m_0 + \beta S_N \Phi^T (t - \Phi m_0)",
        )
    )
    assert [(s.line, s.row, s.status) for s in result.steps] == [
        (2, 1, "ok"),
        (3, 2, "wrong"),
        (4, 3, "ok"),
        (5, 4, "ok"),
    ]


def test_a_second_error_is_blamed_too():
    rows = (r"A &= S_0^{-1} - \beta \Phi^T \Phi", r"&= S_0 - \beta \Phi^T \Phi")
    assert statuses(align(*rows)) == ["wrong", "wrong"]


def test_a_copied_shape_error_is_blamed_once():
    rows = (r"m_N &= S_N (S_0^{-1} m_0 + \beta \Phi t)", r"&= S_N S_0^{-1} m_0 + \beta S_N \Phi t")
    assert statuses(align(*rows)) == ["wrong", "unchecked"]


@pytest.mark.parametrize(
    "text",
    [
        rf"$\ln p(w|t) = {QUADRATIC} + w^T (\beta \Phi^T t - S_0^{{-1}} m_0) + C$, so"
        r" $m_N = S_N (\beta \Phi^T t - S_0^{-1} m_0)$",
        r"$S_N^{-1} = S_0 + \beta \Phi^T \Phi$, so $S_N = (S_0 + \beta \Phi^T \Phi)^{-1}$",
        r"$m_N = S_N \Phi^T t$, so $w_{MAP} = S_N \Phi^T t$",
    ],
)
def test_a_later_equation_inherits_the_error(text):
    first, second = check(text).steps
    assert (first.status, second.status) == ("wrong", "unchecked")
    assert "inherits the error at line 1" in second.reason


def test_a_wrong_definition_is_blamed_rather_than_its_uses():
    result = check(
        "$b = S_0^{-1} m_0 - \\beta \\Phi^T t$\n\n$m_N = S_N b$\n\n"
        rf"$\ln p(w|t) = {QUADRATIC} + w^T b + C$"
    )
    assert [(s.line, s.status) for s in result.steps] == [
        (1, "wrong"),
        (3, "unchecked"),
        (5, "unchecked"),
    ]
    assert "change the sign" in result.steps[0].mend


def test_a_declaration_is_blamed_if_all_that_follows_disagrees_with_it():
    text = (
        r"$w \sim N(0, Q^{-1})$, $A = Q^{-1} + \beta \Phi^T \Phi$,"
        r" $p(t) = N(t | 0, \Phi Q \Phi^T + I / \beta)$"
    )
    assert statuses(text) == ["wrong", "unchecked", "unchecked"]
    assert "remove an inverse" in check(text).steps[0].mend


def test_the_line_is_that_of_the_faulty_term():
    assert check("$$m_N = S_N S_0^{-1} m_0\n - \\beta S_N \\Phi^T t$$").steps[0].line == 2


@pytest.mark.parametrize(
    ("wrong", "mend"),
    [
        (r"m_N = S_N (S_0^{-1} m_0 - \beta \Phi^T t)", "change the sign"),
        (r"m_N = S_N (S_0^{-1} m_0 + 2 \beta \Phi^T t)", "from +2 to +1"),
        (r"m_N = S_N (S_0^{-1} m_0 + \beta \Phi t)", "add a transpose"),
        (r"m_N = S_N (S_0^{-1} m_0^T + \beta \Phi^T t)", "remove a transpose"),
        (r"m_N = S_N (S_0 m_0 + \beta \Phi^T t)", "add an inverse"),
        (r"S_N = S_0^{-1} + \beta \Phi^T \Phi", "add an inverse"),
        (r"m_N = S_N^{-1} (S_0^{-1} m_0 + \beta \Phi^T t)", "remove an inverse"),
        (r"A = S_0^{-1} + \frac{1}{\sigma} \Phi^T \Phi", "add a square"),
        (r"A = S_0^{-1} + \beta \Phi \Phi^T", "exchange two factors"),
        (r"A m_N = S_0^{-1} m_N + \beta \Phi^T t + 0 m_0", "change a symbol"),
    ],
)
def test_the_mended_formula_passes(wrong, mend):
    (step,) = check(wrong).steps
    assert mend in step.mend
    assert check(step.mended)


def test_a_forgotten_constant_is_named():
    (step,) = check(rf"\ln p(w|t) = {QUADRATIC} + w^T A m_N").steps
    assert (step.status, step.mend) == ("wrong", r"add `+ \text{const}`")


def test_the_counterexample_can_be_recomputed():
    (step,) = check(r"S_N^{-1} = S_0^{-1} + \Phi^T \Phi").steps
    lines = dict(
        line.replace(" is ", " = ").strip().split(" = ")
        for line in step.counterexample.splitlines()[1:]
    )

    def matrix(key):
        return np.array([row.split(",") for row in lines[key].strip("[]").split(";")], dtype=float)

    prior, gram = np.linalg.inv(matrix("S_0")), matrix(r"\Phi").T @ matrix(r"\Phi")
    beta = float(lines["noise precision"])
    np.testing.assert_allclose(matrix("the left side"), prior + beta * gram, rtol=1e-5)
    np.testing.assert_allclose(matrix("the right side"), prior + gram, rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "mistake"),
    [
        (r"m_N = S_N (\beta \Phi^T t)", "prior-mean-dropped"),
        (r"m_N = S_N (\beta \Phi^T t - 2 S_0^{-1} m_0)", "prior-mean-factor-and-sign"),
        (r"S_N^{-1} = S_0^{-1} + \beta^{-1} \Phi^T \Phi", "noise-precision-as-variance"),
        (r"\sigma_N^2(x) = \phi(x)^T S_N \phi(x)", "predictive-noise-missing"),
        (r"m_N = 3 S_N m_0", None),
    ],
)
def test_a_slip_is_named_only_if_it_reproduces_the_numbers(formula, mistake):
    result = check(formula, notation="bishop")
    assert result.verdict == "fail"
    assert result.steps[0].mistake == result.findings[0].mistake == mistake


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (rf"$m_M = {MEAN}$", "no checked claim uses"),
        (r"$p(w|t) = \mathcal N(w | m_N, S_W)$", "no checked claim uses"),
        (r"$m_N = S_N (S_O^{-1} m_0 + \beta \Phi^T t)$", "S_O is not a known symbol"),
        (r"$m_N = \myop{S_N} t$", r"\myop is not in the language"),
        (r"$m_N = S_N (S_0^{-1} m_0$", "is a bracket missing"),
        (r"$p(w|t = \mathcal N(w | m_0, S_0)$", "cannot be read"),
        (r"$m_N \propto S_N \Phi^T t$", "neither side depends on w"),
        (r"$\ln |S_N| = \ln |S_0| + \text{const}$", "neither side depends on w"),
        (r"$m_N \approx (\Phi^T \Phi)^{-1} \Phi^T t$", "approximations"),
        (r"$\phi^T S_N \phi \le \phi^T S_0 \phi$", "only equalities"),
        (r"$p(\beta | t) \propto p(t | \beta)$ for $w$", "no distribution of"),
        (r"$\int \ln(1 + w^T w) p(w) dw = 1$", "quadratic"),
        (r"$m_N = 0.897$", "numerical example"),
        (r"$X^T X = I$, so that $A = S_0^{-1} + \beta I$", "of the inputs"),
        (r"$\phi_* = \phi(x_*)^{-1}$", "our inputs"),
        (r"$m_0 = m_N$", "choose a prior"),
        (r"$\Sigma = \frac1N \Phi^T \Phi$", "usual meaning"),
        (r"$B = F$ and $F = B + I$ and $A = B$", ""),
        (r"\[ m_N = S_N \Phi^T t", "closing"),
        (r"where m_N = S_N \Phi^T t$ is the mean", "outside"),
        (r"$m_0$ is unknown. With a zero-mean prior, $m_N = \beta S_N \Phi^T t$", "write m_0 = 0"),
    ],
)
def test_what_is_not_understood_is_neither_ok_nor_wrong(text, reason):
    result = check("$S_N A = I$\n\n" + text)
    assert result.verdict == "inconclusive"
    assert result.steps[1].status == "unchecked"
    assert reason in result.steps[1].reason


@pytest.mark.parametrize(
    "text",
    [
        r"$\beta > 0$ and $A = S_0^{-1} - \beta \Phi^T \Phi$",
        r"As $\alpha \to 0$, and $A = 2 \alpha I + \beta \Phi^T \Phi$",
        r"$m_N = (\Phi^T \Phi)^{-1} \Phi^T t$. Later we let $\alpha \to 0$",
        r"$m_N = S_N (S_0 m_0 + \beta \Phi^T t)$ and if $m_0 = 0$",
        r"$m_N = \beta S_N \Phi^T t$. Later we take $m_0 = 0$",
        r"$t - \Phi w = t - \Phi m_N + \Phi (w - m_N)$",
        r"$\Phi = \beta S_N \Phi^T t$",
        r"$X \in \mathbb R^{n \times d}$, $A = \sigma^{-2} X X^T + \Sigma_p^{-1}$",
        r"$p(w|t) = \mathcal N(w | m_N, S_N^{-1})$",
        r"$p(w) = \mathcal N(0, \alpha^{-1} I)$, $w_{MAP} = \arg\min_w \ln p(w|t)$",
        r"$\ln p(w|t) \propto \frac12 (w - m_N)^T A (w - m_N)$",
        r"$A = \beta \Phi^T \Phi$",
    ],
)
def test_no_allowance_hides_an_error(text):
    assert check(text).verdict == "fail"


def test_an_assumption_of_an_earlier_section_does_not_vouch_for_a_general_formula():
    text = "# One\n$m_0 = 0$\n# Two\n" + r"$m_N = S_N (\beta \Phi^T t - S_0^{-1} m_0)$"
    assert statuses(text) == ["unchecked"]
    assert statuses(text.replace("- S", "+ S")) == ["ok"]


def test_a_symbol_may_be_defined_again():
    first = r"$E(w) = \|t - \Phi w\|^2$, $w_{ML} = \arg\min_w E(w)$. "
    second = r"$E(w) SIGN -\ln p(w|t)$, $m_N = \arg\min_w E(w)$"
    assert check(first + second.replace("SIGN", ":="))
    assert statuses(first + second.replace("SIGN", "=")) == ["ok", "unchecked", "ok"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Only words here.",
        "m_N = m_N",
        r"$w$, $N = 10$, $\alpha > 0$, $X \in \mathbb R^{N \times D}$",
        r"$w \sim N(0, I)$",
    ],
)
def test_no_claim_is_no_pass(text):
    result = check(text)
    assert result.verdict == "inconclusive"
    assert "no claim" in result.summary


def test_definitions_and_assumptions_are_listed():
    result = check(r"Let $m_0 = 0$, $b = \beta \Phi^T t$ and $G = \Phi^T \Phi$. $m_N = S_N b$")
    assert [(d.name, d.used) for d in result.definitions] == [
        ("m_0", True),
        ("b", True),
        ("G", False),
    ]
    assert "a zero-mean prior" in result.reading


def test_options_choose_the_notation_and_map_symbols():
    columns = r"$A = \sigma_n^{-2} X X^T + \Sigma_p^{-1}$"
    assert "inputs as columns" in check(columns).reading
    assert check(columns, notation="rasmussen")
    assert check(columns, notation="rasmussen-rows").verdict == "fail"
    text = r"$\Omega = Q^{-1} + H^T H / v^2$"
    assert check(text).verdict == "inconclusive"
    symbols = {r"\Omega": "A", "Q": "S0", "H": "Phi", "v^2": "noise_variance"}
    assert check(text, symbols=symbols)
    assert check(text.replace("+", "-"), symbols=symbols).verdict == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"notation": "bishp"}, "Did you mean 'bishop'"),
        ({"symbols": {"Q": "S_0"}}, "Did you mean 'S0'"),
        ({"symbols": {"Q + 1": "S0"}}, "one LaTeX symbol"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        check("$A = A$", **options)


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        (r"$p(w) \propto e^{-\alpha w^T w / 4}$", r"write `-2 \alpha w^T w / 4` for"),
        (r"$A = \alpha I + \Phi^T \Phi$, $\beta$", r"write `+\beta \Phi^T \Phi` for"),
        (r"$\bar w = A^{-1} X^T y$, $\sigma_n$", r"write `\sigma_n^{-2} A^{-1} X^T y` for"),
        (r"$\sigma_N^2(x) = \phi(x)^T S_N \phi(x)$, $\beta$", r"\phi(x) + \beta^{-1}` for"),
        (r"$A = \Sigma_p^{-1} + \sigma^2 X^T X$", r"write `-2` for `2` in `\sigma^2`"),
        (r"$A = \alpha I + \beta \sum_{n=1}^M \phi_n \phi_n^T$, $N$", "write `N` for `M`"),
    ],
)
def test_a_mend_says_what_to_write_and_where(text, mend):
    (step,) = check(text).steps
    assert mend in step.mend
    assert check(rf"${step.mended}$").verdict == "pass"


def test_a_factor_missing_from_an_abbreviation_is_blamed_there():
    first, second = check(r"$B = \alpha I + \Phi^T \Phi$, $m_N = \beta B^{-1} \Phi^T t$").steps
    assert (first.status, second.status) == ("wrong", "unchecked")
    assert first.mend.startswith("insert a factor")


def test_a_missing_normaliser_does_not_hide_later_errors():
    text = r"$p(w|t) \propto p(t|w) p(w) = N(w | \mu, V)$, $V^{-1} = S_0^{-1} - \beta \Phi^T \Phi$"
    assert statuses(text) == ["ok", "wrong", "wrong"]


def test_statuses_do_not_depend_on_explanations():
    text = r"$B = \alpha I - \beta \Phi^T \Phi$, $S_N = B^{-1}$, $m_N = S_N \Phi^T t$"
    assert statuses(text, explain=False) == statuses(text) == ["wrong", "unchecked", "wrong"]
    assert not any(step.mend or step.counterexample for step in check(text, explain=False).steps)


def test_a_line_may_return_to_the_truth_after_a_wrong_limit():
    text = r"As $\alpha \to 0$, $m_N \to 2 (\Phi^T \Phi)^{-1} \Phi^T t = \Phi^\dagger t$."
    assert statuses(text) == ["wrong", "ok"]


def test_the_prior_mean_written_for_the_posterior_mean_leaves_the_prior_alone():
    assert statuses(rf"$w \sim N(m_0, S_0)$, so $m_0 = {MEAN}$") == ["ok", "wrong"]
