"""Each way of writing is read rightly: a true formula passes, and with one edit it fails."""
# ruff: noqa: E501

import pytest

from conjucheck.derivation import Status, check_derivation_text

GENERAL = r"$p(w) = \mathcal N(w | m_0, S_0)$ "
ISOTROPIC = r"$p(w) = \mathcal N(w | 0, \alpha^{-1} I)$ "
PRECISION = r"$S_N^{-1} = S_0^{-1} <+|-> \beta "

# <right|wrong> marks the edit.
CASES = [
    *(
        rf"{PRECISION}\Phi{transpose} \Phi$"
        for transpose in (
            *("^T", "'", "^t", r"^\top", r"^\intercal", r"^{\rm T}", r"^\mathsf{T}", "ᵀ"),
            *(r"^{\prime}", r"^{\text{T}}", r"^{\!\top}", r"{}^T", r"^{\mbox{\tiny T}}"),
        )
    ),
    *(
        rf"{PRECISION}{bold}^T {bold}$"
        for bold in (r"{\bf \Phi}", r"\bm\Phi", r"\pmb{\Phi}", r"\underline{\Phi}", "Φ", r"\varPhi")
    ),
    r"$\mathbf{S_N^{-1} = S_0^{-1} <+|-> \beta \Phi^T \Phi}$",
    r"$\mathbf{S}^{-1}_N = {\mathbf{S_0}}^{-1} + \beta \mathbf{\Phi<^T|>\Phi}$",
    r"${\displaystyle S_N = (S_0^{-1} + \beta<|^2> \Phi^T \Phi)^{-1}}$",
    r"$\color{red}{m_N = S_N (S_0^{-1} m_0 <+|-> \beta \Phi^T t)}$",
    r"$m_N = S_N [\textcolor{red}{S_0^{-1} m_0} <+|-> \beta \Phi^T t]$",
    r"$m_N^T S_N^{-T} = m_0^T S_0<^{-1}|> + \beta t^T \Phi$",
    r"$$\begin{cases} S_N^{-1} = S_0^{-1} + \beta \Phi^T \Phi \\ m_N = <|2> S_N S_N^{-1} m_N \end{cases}$$",
    r"$$A = \underbrace{S_0^{-1}}_{\text{prior}} + \underbrace{<\beta|> \Phi^T \Phi}_{\text{data}}$$",
    r"$$\ln p(w|t) = -\frac12 w^T \underbrace{(S_0^{-1} + \beta \Phi^T \Phi)}_{S_N<^{-1}|>} w"
    r" + w^T (S_0^{-1} m_0 + \beta \Phi^T t) + C$$",
    r"$$\ln p(w|t) = -\frac12 w^T A w + w^T \underbrace{(S_0^{-1} m_0 + \beta \Phi^T t)}_{=: b} + C$$"
    r" so $m_N = A<^{-1}|> b$",
    r"$\ln p(t|w) = <N/2|N> \ln \beta - N/2 \ln 2\pi - \beta/2 \|t - \Phi w\|^2$",
    r"$\log p(y|X,w) = -n \log \sigma - \frac n2 \log(2\pi) - 1/<2|>\sigma^2 \sum_i (y_i - w \cdot x_i)^2$",
    r"$\log p(y|X,w) = \sum_{i=1}^n -\log \sqrt{2\pi\sigma^2} <-|+> \frac{(y_i - \langle w, x_i \rangle)^2}{2\sigma^2}$",
    r"$p(t|w) \propto e^{-\frac{\beta}{<2|4>} |t - \Phi w|^2}$",
    r"$p(t|w) \propto \exp -\frac{\beta}{<2|4>} (t - \Phi w)^2$",
    r"$p(w|t) = \text{const} \times p(t|w) <p(w)|>$",
    r"$p(w|t) = \frac{p(t|w) p(w)}{\int p(t|w') <p(w')|> dw'}$",
    r"$p(w, t) = p(w<|t|>) p(t)$",
    r"$p(\mathcal D) = \int d\mathbf w\, p(\mathcal D | \mathbf w) <|2> p(\mathbf w)$",
    r"$\int w \, p(w|t) \, dw = m_<N|0>$",
    r"$\int p(w|t) \, d^Dw = <1|\beta>$",
    r"$\log p(w|t) \propto -\frac\beta2 \|t - \Phi w\|^2 <-|+> \frac\alpha2 w^T w$",
    r"$p(w) = \prod_{j=1}^M \mathcal N(w_j | 0, \alpha<^{-1}|>)$, $A = \alpha I + \beta \Phi^T \Phi$",
    r"$p(w|\alpha) = (\frac{\alpha}{2\pi})^{(M+1)/2} \exp\{-\frac{\alpha}{<2|4>} w^T w\}$, $w^T w = \sum_{j=0}^M w_j^2$",
    r"$N(x|\mu,\sigma^2) = \frac{1}{\sqrt{2\pi\sigma^2}} e^{-(x-\mu)^2/2\sigma^2}$, $p(w|t) = N(\mu, A^{-1})$, $\mu = m_<N|0>$",
    r"$x^T M x - 2 b^T x = (x - M^{-1} b)^T M (x - M^{-1} b) - b^T M^{-1} b$, $A = S_N<^{-1}|>$",
    r"\begin{align} p(w|t) &\propto p(t|w) p(w) \\ &= \mathcal N(w | m_N, S_<N|0>) \end{align}",
    r"$m_0 = (0, \dots, 0)^T$, $m_N = <\beta|> S_N \Phi^T t$",
    ISOTROPIC
    + r"$-\ln p(w) = \frac\alpha2 \sum_{j=0}^{M-1} w_j^2 - \frac{<M|N>}2 \ln \frac{\alpha}{2\pi}$",
    r"$\ln |\alpha^{-1} I| = <-|> M \ln \alpha$",
    r"$\mathrm{Tr}(\Phi S_N \Phi^T) = \sum_n \phi(x_n)^T S_<N|0> \phi(x_n)$",
    r"$\sigma_N^2(x) = \sigma_{N+1}^2(x) <+|-> \frac{(\phi(x)^T S_N \phi_{N+1})^2}{\beta^{-1} + \phi_{N+1}^T S_N \phi_{N+1}}$",
    r"$S_n^{-1} = S_{n-1}^{-1} + \beta \phi_n \phi_n<^T|>$",
    r"$P_k = P_{k-1} - K_k x_k^T P_{k-1}$ with $K_k = P_{k-1} x_k (x_k^T P_{k-1} x_k <+|-> \sigma^2)^{-1}$"
    r" and $P_k^{-1} = P_{k-1}^{-1} + x_k x_k^T / \sigma^2$, so $K_k = P_k x_k / \sigma^2$",
    r"$p(w | \mathcal D_n) \propto p(t_n | x_n, w) p(w | \mathcal D_{n<-1|>})$",
    r"$p(w | t_{1:n}) \propto p(t_n | w)<|^2> p(w | t_{1:n-1})$",
    r"$p(w | t_1, \dots, t_N) \propto p(w) \prod_{n=<1|2>}^N p(t_n | w)$",
    r"$\nabla\nabla \ln p(w|t) = <-|>A$",
    r"$\frac{\partial^2}{\partial w \partial w^T} \ln p(w|t) = <-|>S_N^{-1}$",
    r"$\frac{d}{d\alpha} \ln |A| = \operatorname{tr} A<^{-1}|>$",
    r"$L = \|y - Xw\|^2$, $\frac{\partial L}{\partial w} = <2|> (w^T X^T X - y^T X)$",
    r"$\hat w = \operatorname*{argmin}_w \frac12 \|y - Xw\|^2 = (X^T X)<^{-1}|> X^T y$",
    r"$w^* = \underset{w}{\operatorname{arg\,<max|min>}} \; p(w|t) = m_N$",
    r"$w_{ML} = \Phi^\dagger <t|m_N>$",
    r"$m_N \xrightarrow{\alpha \to <0|\infty>} w_{\rm ML}$",
    GENERAL + r"As $S_0^{-1} \to 0$, $S_N \to \beta<^{-1}|> (\Phi^T \Phi)^{-1}$",
    GENERAL + r"$$m_N = <\beta|> S_N \Phi^T t$$ where $m_0 = 0$",
    r"Let $\sigma^2 = 1$ and $w \sim N(0, I)$. $\bar w = (X^T X <+|-> I)^{-1} X^T y$",
    r"$w \sim N(0, \sigma_w^2 I)$, $\epsilon_i \sim N(0, \sigma_e^2)$, $w | D \sim N(\mu_P, \Sigma_P)$,"
    r" $\mu_P = (X^T X + \frac{\sigma_<e|w>^2}{\sigma_w^2} I)^{-1} X^T y$, $\Sigma_P X^T y = \sigma_e^2 \mu_P$",
    r"$w \sim N(0, \Sigma_0)$, $\Sigma_0 = \frac{\sigma^2}{\lambda} I$, $\hat w = (X^T X + \lambda<|^2> I)^{-1} X^T y$",
    r"$w \sim N(0, \alpha I)$, $S_N^{-1} = \alpha^{-1} I <+|-> \beta \Phi^T \Phi$, $S_0 m_N = \alpha m_N$",
    r"$w \sim N(0, b^{-1} I)$, $y \sim N(Aw, a^{-1} I)$, $w | y \sim N(\mu, \Lambda^{-1})$,"
    r" $\Lambda = a A^T A + b I$, $\mu = <a|b> \Lambda^{-1} A^T y$",
    r"$\beta \sim N(0, g \sigma^2 (X'X)^{-1})$, $E[\beta | y] = \frac{g}{<1|2> + g} (X'X)^{-1} X'y$",
    r"$\beta | \sigma^2 \sim N(\mu_0, \sigma^2 \Lambda_0^{-1})$, $\beta | \sigma^2, y \sim N(\mu_n, \sigma^2 \Lambda_n^{-1})$,"
    r" $\Lambda_n = X^T X + \Lambda_0$, $\mu_n = \Lambda_n^{-1} (X^T y + \Lambda_0<|^{-1}> \mu_0)$",
    r"$p(w) = N(w | w_0, V_0)$, $p(w|X,y) = N(w | w_N, V_N)$, $V_N = \sigma^2 (\sigma^2 V_0^{-1} + X^T X)^{-1}$,"
    r" $w_N = V_N V_0^{-1} w_0 + \frac{1}{\sigma<^2|>} V_N X^T y$",
    r"$p(\theta) = N(m_0, S_0)$, $p(y_* | \mathcal X, \mathcal Y, x_*) = N(y_* | \phi^\top(x_*) m_N,"
    r" \phi^\top(x_*) S_N \phi(x_*) <+ \sigma^2|>)$",
    r"$p(\tilde y | y) = N(\tilde X m_N, \tilde X S_N \tilde X^T + \sigma<^2|> I)$",
    r"$p(y' | x', D) = N(\mu_*, \sigma_*^2)$, $\mu_* = m_N^T x'$, $\sigma_*^2 = x'^T S_<N|0> x' + \beta^{-1}$",
    r"$p(w) = N(w | 0, A^{-1})$, $p(w|t) = N(w | m, \Sigma)$, $\Sigma = (A + \beta \Phi^T \Phi)^{-1}$, $m = <\beta|> \Sigma \Phi^T t$",
    r"$w \sim N(0, \Sigma_p)$, $f_* | X_*, X, y \sim N(K(X_*, X) [K(X, X) + \sigma_n^2 I]^{-1} y,"
    r" K(X_*, X_*) <-|+> K(X_*, X) [K(X, X) + \sigma_n^2 I]^{-1} K(X, X_*))$",
    r"$\ln p(t | \alpha, \beta) = \frac M2 \ln \alpha + \frac N2 \ln \beta - \frac{<1|2>}2 \ln |A| - \frac\beta2 t^T t"
    r" + \frac12 m_N^T A m_N + \text{const}$",
    r"$C = \beta^{-1} I + \alpha^{-1} \Phi \Phi^T$, $p(t) \propto \exp(-\frac12 t^T C<^{-1}|> t)$",
    r"$E_D(w) = \frac12 \sum_{n=1}^N \{t_n - w^T \phi(x_n)\}^2$, $\ln p(t|w) = -<\beta|> E_D(w) + c_1$",
    r"$\text{RSS}(w) = \|y - Xw\|^2$, $\ln p(y|w) = -\frac{\text{RSS}(w)}{<2|>\sigma^2} + \mathrm{const.}$",
    r"$\mathcal L(w) := \ln p(w|t)$, $\nabla \mathcal L(m_<N|0>) = 0$",
    r"$$\beta \Phi^T (t - \Phi w) <-|+> \alpha w = 0$$",
    r"$(A + UCV)^{-1} = A^{-1} - A^{-1} U (C^{-1} + V A^{-1} U)^{-1} V A^{-1}$, $m_N = A<^{-1}|> A m_N$",
    r"$$\text{posterior} = \frac{\text{likelihood} \times \text{prior}}{\text{marginal likelihood}},"
    r" \quad p(w|t) \propto p(t|w) <p(w)|>$$",
    r"$$S_N^{-1} = S_0^{-1} + \beta \Phi^T \Phi$$ and as $$w$$ is not involved, $$= A<|^{-1}>$$",
    r"$\ln p(w|t) = -\frac12 w^T A w <+|-> w^T A m_N + \text{terms independent of } w$",
    r"$\ln p(w|t) = -\frac12 w^T A w + w^T A m_N + \dots$, $A = S_N<^{-1}|>$",
    r"$m_N = \arg\min_w \beta E_D(w) <+|-> \alpha E_W(w)$",
    r"$\frac{1}{\beta_{ML}} = \frac{<2|1>}{N} E_D(w_{ML})$",
    r"$\ell(w) = \ln p(y|X,w) = -\frac n2 \ln 2\pi\sigma^2 - \frac{1}{<2|>\sigma^2} \|y - Xw\|_2^2$",
    r"$m_N$ = $S_N (S_0^{-1} m_0 <+|-> \beta \Phi^T t)$",
    r"\begin{align} A &= S_0^{-1} + \beta \Phi^T \Phi && \text{since $S_N^{-1} = A$} \\"
    r" &= S_N<^{-1}|> \quad (\text{by definition}) \end{align}",
    r"\\(m_N = S\_N (S\_0^{-1} m\_0 <+|-> \beta \Phi^T t)\\)",
]


def sides(case):
    """The right and the wrong text of a case."""
    head, rest = case.split("<", 1)
    edit, tail = rest.split(">", 1)
    right, _, wrong = edit.rpartition("|")
    return head + right + tail, head + wrong + tail


@pytest.mark.parametrize("case", CASES)
def test_right_passes_and_wrong_fails(case):
    right, wrong = map(check_derivation_text, sides(case))
    assert right.verdict == "pass", str(right)
    assert [step.status for step in wrong.steps].count(Status.WRONG) == 1, str(wrong)
