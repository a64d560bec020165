"""Equations that stand beside a chain or inside one, where an error could hide."""

import pytest

from conjucheck.derivation import check_derivation_text as check

MEAN = r"m_N &= S_N (S_0^{-1} m_0 + \beta \Phi^T t)"
AGAIN = r"&= A^{-1} (S_0^{-1} m_0 + \beta \Phi^T t)"
PLACES = [
    rf"{MEAN} \\ \intertext{{and as $CLAIM$,}} {AGAIN}",
    rf"{MEAN} \tag{{as $CLAIM$}} \\ {AGAIN}",
    rf"{MEAN} \quad \text{{(using $CLAIM$)}} \\ {AGAIN}",
    rf"{MEAN} \quad (\because CLAIM) \\ {AGAIN}",
    rf"{MEAN} \quad (\text{{since }} CLAIM) \\ {AGAIN}",
    rf"{MEAN} && \left( CLAIM \right) \\ {AGAIN}",
]


@pytest.mark.parametrize("rows", PLACES)
def test_a_remark_is_checked_and_the_chain_goes_on(rows):
    text = rf"\begin{{align}} {rows} \end{{align}}"
    for sign, status in ("+", "ok"), ("-", "wrong"):
        result = check(text.replace("CLAIM", rf"S_N^{{-1}} = S_0^{{-1}} {sign} \beta \Phi^T \Phi"))
        assert [step.status for step in result.steps] == ["ok", "ok", status]


@pytest.mark.parametrize(
    "text",
    [
        r"$A \in \mathbb R^{M \times M} = VALUE$",
        r"$\mathbb R^{M \times M} \ni A = VALUE$",
        r"$p(w|t) = \mathcal{N}\left(w \mid m_N, S_N = (VALUE)^{-1}\right)$",
        r"$w | t \sim N(m_N = (VALUE)^{-1} \beta \Phi^T t, A^{-1})$",
        r"So \ensuremath{A = VALUE}.",
        r"\begin{empheq}[box=\fbox]{align} A &= VALUE \end{empheq}",
        r"$$A = VALUE (式 3.7)$$",
        r"$$A = VALUE \quad (Eq. 2)$$",
    ],
)
def test_an_equation_is_found_in_its_dressing(text):
    assert check(text.replace("VALUE", r"\alpha I + \beta \Upphi^T \Phi")).verdict == "pass"
    assert check(text.replace("VALUE", r"\alpha I - \beta \Upphi^T \Phi")).verdict == "fail"


@pytest.mark.parametrize("square", [r"\Phi^T \Phi", r"\Phi \Phi^T"])
def test_the_design_matrix_may_drop_its_argument(square):
    text = rf"Let $\Phi = \Phi(X)$. Then $A = \sigma_n^{{-2}} {square} + \Sigma_p^{{-1}}$."
    assert check(text).verdict == "pass"
    assert check(text.replace("+", "-")).verdict == "fail"


def test_an_upright_word_is_one_name():
    text = r"$\mathrm{RSS}(w) = \|t - \Phi w\|^2$, $w_{ML} = \arg\min_w \mathrm{RSS}(w)$"
    assert check(text).verdict == "pass"
    assert check(text.replace("-", "+")).verdict == "fail"


def test_an_unknown_divisor_in_an_exponent_is_no_normaliser():
    assert check(r"$p(w) \propto \exp(-\alpha w^T w / c)$").verdict == "inconclusive"


def test_a_range_of_indices_is_no_claim():
    assert len(check(r"$$t_n = w^T \phi_n + \epsilon_n \quad (n = 1, \dots, N)$$").steps) == 1


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (r"$\ln p(w|t) = -\frac12 w^T A w X w^T A m_N + C''$", "+", "-"),
        (
            r"$p(w | \mathcal D_1, \mathcal D_2) \propto p(\mathcal D_2 | w) X$",
            r"p(w | \mathcal D_1)",
            "p(w)",
        ),
        (r"$\tilde t = t - \Phi m_0$, $m_N = m_0 X \beta S_N \Phi^T \tilde t$", "+", "-"),
        (r"$P = S_0^{-1} + \beta \Phi^T \Phi$, $M = P^{-1}$, $S_N = X M$", "", "2"),
        (
            r"$\alpha = (\Phi \Sigma_p \Phi^T + \sigma^2 I)^{-1} y$,"
            r" $\bar w = X \Sigma_p \Phi^T \alpha$",
            "",
            "2",
        ),
        (r"$x = w - m_N$, $\ln p(w|t) = X \frac12 x^T A x + C$", "-", ""),
        (r"$t' = t - \Phi m_0$, $m_N = m_0 X \beta S_N \Phi^T t'$", "+", "-"),
        (r"$\ln p(w|t) = -\frac12 (w^T A w X 2 w^T A m_N + C)$", "-", "+"),
        (r"$p(w|t) = Z^{-1} \exp(-\frac12 w^T A w X w^T A m_N)$", "+", "-"),
        (r"$p(w|t) = \exp(-\frac12 w^T A w X w^T A m_N) / Z$", "+", "-"),
        (r"$p(w|t) = \exp(-\frac12 w^T A w X w^T A m_N + C)$", "+", "-"),
        (r"$p(w|t) = \exp(-\frac12 w^T A w X w^T A m_N) \times \text{const}$", "+", "-"),
        (r"$m_N = S_N \underbrace{(S_0^{-1} m_0 + \beta \Phi^T t)}_{X m_N}$", "S_N^{-1}", "S_N"),
    ],
)
def test_an_authors_own_letters_are_not_misread(text, right, wrong):
    assert check(text.replace("X", right)).verdict == "pass"
    assert check(text.replace("X", wrong)).verdict == "fail"
