import formulaic
import numpy as np
import pandas as pd
import pytest

import closed_form as cf
from conjucheck import InputError, read_problem
from conjucheck.inputs import dataset

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(size=40),
        "x": RNG.uniform(1, 3, 40),
        "z": RNG.normal(size=40),
        "k": np.repeat([10, 2, 4, 33], 10),
        "g": [*"mn" * 19, "a", "z"],  # the reference level comes last
    }
)


def read(data, formula, **options):
    return read_problem(data, formula, cf.Gaussian(0, sd=2), noise_sd=0.5, **options)


FORMULAS = [
    "y ~ x + z",
    "y ~ z + x + z - 1",
    "y ~ 0 + x + 1",
    "y ~ -1 + k",
    "y ~ x - 0",
    "y ~ . - g - x",
    "y ~ .",
    "y ~ 0 + g",
    "y ~ g * x + C(k):z",
    "y ~ (x + z + k)**2",
    "y ~ g / x",
    "y ~ k + C(k, contr.sum)",
    "y ~ C(g, Treatment('n')) + C(k, Treatment(reference=4))",
    "y ~ C(x > 2) + C(np.floor(k / 4)):g + I(g == 'm')",
    "y ~ center(x) + scale(z) + standardize(log(x))",
    "y ~ poly(x, 4) + poly(center(z), degree=2):g",
    "y ~ bs(x, df=5) + cr(z, df=3, constraints='center')",
    "y ~ I(center(x)**2) + C(center(z) > 0) + {x * z}",
    "scale(y) ~ scale(poly(x, 2))",
    "np.log(x) ~ z",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_file_read_in_chunks_has_the_design_of_formulaic_in_memory(formula, write, small_blocks):
    t, Phi = formulaic.model_matrix(formula, FRAME)
    small_blocks(characters=600)
    problem = read(write(FRAME.to_csv(index=False)), formula)
    assert problem.names == tuple(Phi.columns)
    np.testing.assert_allclose(problem.Phi, Phi.to_numpy(float), rtol=0, atol=1e-14)
    np.testing.assert_allclose(problem.t, t.to_numpy().ravel(), rtol=0, atol=1e-14)


@pytest.mark.parametrize("formula", FORMULAS[6::2])
def test_new_rows_get_the_training_encoding(formula, write):
    new = write(FRAME.iloc[[38, 3]].drop(columns="y").to_csv(index=False, sep=";", decimal=","))
    problem = read(FRAME, formula, predict=new)
    np.testing.assert_allclose(problem.Phi_star, problem.Phi[[38, 3]], rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("formula", "new", "message"),
    [
        ("y ~ g", {"g": ["m", "nn"]}, "row 2: column 'g' has the category 'nn'.*Did you mean 'n'"),
        ("y ~ C(k)", {"k": [2.0, 3.0]}, "row 2: column 'k' has the category '3.0'"),
        ("y ~ C(np.floor(x))", {"x": [7.5]}, "not among its levels"),
        ("y ~ x", {"x": ["a"]}, "expected numbers in column 'x'"),
        ("y ~ x + z", {"x": [1]}, "predict has no column 'z'"),
        ("y ~ bs(x, df=4)", {"x": [9]}, "beyond"),
    ],
)
def test_new_rows_that_the_encoding_does_not_cover(formula, new, message):
    with pytest.raises(InputError, match=message):
        read(FRAME, formula, predict=new)


def test_transforms_learn_from_the_rows_that_are_used():
    problem = read({"y": [1, 2, None], "x": [1, 3, 50]}, "y ~ 0 + center(x)")
    assert problem.Phi.ravel().tolist() == [-1, 1]


@pytest.mark.parametrize(
    "name",
    ["log", "C", "np", "yield", "Sepal.Length", "\N{MICRO SIGN}g", "ऊंचाई", "__c0__", "it's", "a~b"],
)
def test_a_column_may_have_any_name(name):
    data = {"y": [1, 2, 3], name: [1, 10, 100], "g": ["a", "b", "a"]}
    spelt = f"`{name}`" if name in {"it's", "a~b"} else name
    problem = read(data, f"y ~ 0 + {spelt} + log({spelt}) + np.log10({spelt}) + C(g)")
    assert problem.names[0] == name
    assert problem.Phi[2].tolist() == [100, np.log(100), 2, 1, 0]


def test_names_and_cells_are_never_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "open('ran','w')"
    data = {"y": [1, 2, 3], code: [1, 2, 4], f"a` + {code} + `b": [code, "{" + code + "}", code]}
    problem = read(data, "y ~ .**2")
    assert problem.names[1] == code
    assert not list(tmp_path.iterdir())


def test_a_dot_leaves_out_the_noise_column():
    data = {"y": [1, 2, 3], "x": [1, 2, 4], "s": [0.5, None, 2]}
    problem = read_problem(data, "y ~ .", cf.Gaussian(0, sd=2), noise_sd="s")
    assert problem.names == ("Intercept", "x")
    assert problem.noise[1].tolist() == [0.5, 2]


def test_a_caret_within_a_function_is_a_power_and_exp10_is_ten_to_the_x():
    assert read({"y": [1], "x": [3]}, "y ~ 0 + I(x^2) + exp10(x)").Phi.tolist() == [[9, 1000]]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + z", "expected a response"),
        ("~ x", "expected a response"),
        ("", "expected a response"),
        ("1 ~ x", "expected a column as response"),
        ("y + z ~ x", "one column of numbers as response"),
        ("C(k) ~ x", "one column of numbers as response"),
        ("g ~ x", "expected numbers in column 'g'"),
        ("y ~ 0", "at least one predictor"),
        ("y ~ x z", "expected an operator such as . between x and z"),
        ("y ~ (x", "Formula"),
        ("y ~ log(x +)", "invalid syntax"),
        ("y ~ x + (1 | g)", "Formula"),
        ("y ~ x + x^2", r"Write I\(x\*\*2\)"),
        ("y ~ lg(x)", "Did you mean 'log'"),
        ("y ~ factor(k)", r"Write C\("),
        ("y ~ log(g)", "Formula"),
        ("y ~ log(z)", r"row \d+: expected a finite value of log\(z\), got nan"),
        ("y ~ poly(k, 4)", "needs more than 4 different values"),
        ("y ~ I(x - x.mean())", "x.mean is not among the functions"),
        ("y ~ np.cumsum(x)", "not among the functions"),
        ("y ~ lag(x)", "not among the functions"),
        ("y ~ I(x - x[0])", "mixes rows"),
        ("y ~ I(center(x) * center(x))", r"use center\(x\) once"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(InputError, match=message) as caught:
        read(FRAME, formula)
    assert "__c" not in str(caught.value)


def test_a_name_with_a_space_needs_backticks():
    with pytest.raises(InputError, match="in backticks, as `body mass`"):
        read({"y": [1], "body mass": [2]}, "y ~ body mass")


WIDE = {"y": np.arange(6000.0), "id": [f"r{i}" for i in range(6000)]} | {
    f"g{j}": np.arange(6000) % (100 + j) for j in range(30)
}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ id",
        "y ~ C(g0):C(g1)",
        "y ~ C(y + 1)",
        "y ~ poly(g0, 1000000000)",
        "y ~ poly(g0, 90):poly(g1, 90)",
        "y ~ .**9",
        "y ~ " + "*".join(f"g{j}" for j in range(30)),
        "y ~ " + ":".join(f"C(g{j} > 5)" for j in range(30)),
    ],
    ids=lambda formula: formula[:30],
)
def test_an_expansion_past_the_limit_is_refused_before_it_is_made(formula):
    with pytest.raises(InputError, match=r"limit is 5,000"):
        read(WIDE, formula)


def test_the_limits_on_nesting_and_on_the_size_of_a_problem(monkeypatch):
    with pytest.raises(InputError, match="nest at most 32"):
        read(FRAME, "y ~ " + "(" * 5000 + "x" + ")" * 5000)
    monkeypatch.setattr(dataset, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="`conjucheck fit` takes any number of rows"):
        read(FRAME, "y ~ x + z")


def test_a_category_that_dropped_rows_leave_alone_is_named():
    problem = read({"y": [1, 2, None], "g": ["a", "a", "b"]}, "y ~ g")
    assert problem.names == ("Intercept",)
    assert "column 'g' is 'a' in every row used" in problem.notes[1]


def test_pi_is_the_number_unless_it_is_a_column():
    formula = "y ~ 0 + cos(pi * x)"
    assert read({"y": [1], "x": [1]}, formula).Phi.tolist() == [[-1]]
    assert read({"y": [1], "x": [1], "pi": [0]}, formula).Phi.tolist() == [[1]]
    with pytest.raises(InputError, match="no column 'pi'"):
        read(FRAME, "y ~ pi")


def test_a_design_matrix_saved_with_its_intercept():
    saved = {"y": [1, 2], "Intercept": [1, 1], "x": [3, 4]}
    with pytest.raises(InputError, match=r"with 0 \+"):
        read(saved, "y ~ .")
    assert read(saved, "y ~ 0 + .").Phi.tolist() == [[1, 3], [1, 4]]
