import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import closed_form as cf
from conjucheck import InputError, read_problem
from conjucheck.inputs.tables import workbook_size

DATA = {"y": [0.1 + 0.2, 2, 3, 4, 5], "x": [1, 2, None, 4, 5], "g": ["b", "a", "a", None, "c"]}
PHI = [[1, 1, 1, 0], [1, 2, 0, 0], [1, 5, 0, 1]]


def read(data, formula="y ~ x + g", **options):
    return read_problem(data, formula, cf.Gaussian(0, sd=2), noise_sd=0.5, **options)


@pytest.fixture(params=["DataFrame", "Parquet"])
def stored(request, tmp_path, small_blocks):
    small_blocks(cells=6)

    def store(frame):
        if request.param == "DataFrame":
            return frame
        frame.to_parquet(tmp_path / "data.parquet")
        return tmp_path / "data.parquet"

    return store


@pytest.fixture
def workbook(tmp_path):
    def write(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for i, row in enumerate(rows):
                    sheet.write_row(corner[0] + i, corner[1], row)
        return tmp_path / "data.xlsx"

    return write


@pytest.mark.parametrize("x_type", ["float64", "float32", "Int8", "object"])
def test_typed_columns_with_gaps(stored, x_type):
    problem = read(stored(pd.DataFrame(DATA).astype({"x": x_type})))
    assert problem.Phi.tolist() == PHI
    assert problem.t.tolist() == [0.1 + 0.2, 2, 5]
    assert problem.rows_dropped == 2


def test_a_dict_of_columns():
    assert read(DATA).Phi.tolist() == PHI


def test_powers_of_integers_do_not_overflow(stored):
    frame = pd.DataFrame({"y": [1, 2], "x": np.array([2000, 30000], dtype=np.int16)})
    problem = read(stored(frame), "y ~ 0 + I(x**6) + poly(x, 2, raw=True) + x:I(x**2)")
    np.testing.assert_allclose(problem.Phi[1], 30000.0 ** np.array([6, 1, 2, 3]), rtol=1e-15)


def test_declared_categories_keep_their_order(stored):
    dose = pd.Categorical(["5 mg", "0 mg", "10 mg"], categories=["5 mg", "10 mg", "0 mg", "unused"])
    problem = read(stored(pd.DataFrame({"y": [1, 2, 3], "dose": dose})), "y ~ dose")
    assert problem.names == ("Intercept", "dose[T.10 mg]", "dose[T.0 mg]")


def test_booleans_are_zero_and_one_and_an_index_is_no_predictor(stored):
    frame = pd.DataFrame({"y": [1, 2, 3], "b": [True, False, True]}, index=[7, 3, 9])
    assert read(stored(frame), "y ~ .").Phi.tolist() == [[1, 1], [1, 0], [1, 1]]


def test_numbers_stored_as_text_are_numbers(stored):
    frame = pd.DataFrame({"y": [1, 2, 3], "x": ["1.5", "?", "3"]})
    assert read(stored(frame), "y ~ x").Phi.tolist() == [[1, 1.5], [1, 3]]
    with pytest.raises(InputError, match="row 2: expected a number"):
        read(stored(frame.replace("?", "x")), "y ~ x")


def test_dates_do_not_become_categories(stored):
    frame = pd.DataFrame({"y": [1, 2], "day": pd.to_datetime(["2024-01-01", "2024-01-02"])})
    with pytest.raises(InputError, match="dates"):
        read(stored(frame), "y ~ day")


def test_a_parquet_column_of_lists_is_named(tmp_path):
    pd.DataFrame({"y": [1, 2], "x": [[1], [2, 3]]}).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match="one value a row in column 'x', got list"):
        read(tmp_path / "data.parquet", "y ~ x")


def test_a_sheet_with_a_title_away_from_the_corner(workbook):
    rows = [["My data"], [], list(DATA), *zip(*DATA.values(), strict=True)]
    problem = read(workbook(corner=(2, 1), notes=[["about", "this"]], data=rows))
    assert problem.Phi.tolist() == PHI
    assert "read the sheet 'data'" in problem.notes[0]
    assert "starts on row 5" in problem.notes[1]


def test_sheets_that_are_alike_need_a_choice(workbook):
    path = workbook(first=[["y"], [1]], second=[["y"], [2]])
    with pytest.raises(InputError, match=r"'first', 'second'.*--sheet"):
        read(path, "y ~ 1")
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read(path, "y ~ 1", sheet="secnd")
    assert read(path, "y ~ 1", sheet="second").t.tolist() == [2]


@pytest.mark.parametrize("stray", ["oops", None])
def test_a_stray_cell_in_a_far_corner_is_refused_unless_it_is_only_formatted(tmp_path, stray):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", 1, 2])
        sheet.write("XFD9", stray, book.add_format({"bold": True}))
        sheet.write("B1048576", stray, book.add_format({"bold": True}))
    if stray is None:
        assert read(tmp_path / "data.xlsx", "y ~ 1").t.tolist() == [1, 2]
        return
    with pytest.raises(InputError, match=r"17,179,869,184 cells, from A1 to XFD1048576"):
        read(tmp_path / "data.xlsx", "y ~ 1")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(workbook_size, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="the limit for a workbook is 1,000"):
        read(workbook(data=[["y"], [1]]), "y ~ 1")


def test_a_decimal_mark_never_changes_a_number_that_a_sheet_stores_as_such(workbook):
    path = workbook(data=[["y"], [3.751], ["3.751"], ["2,5"]])
    assert read(path, "y ~ 1", decimal=",").t.tolist() == [3.751, 3751, 2.5]


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read(write("y,x,g\n1,2,a\n", name))


def test_bad_arguments(tmp_path, write):
    write("y\n1\n")
    for data, options, message in [
        (tmp_path / "dat.csv", {}, "no such file. Did you mean 'data.csv'"),
        (tmp_path, {}, "got a folder"),
        (np.eye(2), {}, "expected a path, a DataFrame or a dict of columns, got ndarray"),
        ({"y": [1], "x": [1, 2]}, {}, "equal length"),
        (DATA, {"delimeter": ";"}, "Did you mean 'delimiter'"),
        (DATA, {"missing": "-999"}, "expected a list"),
        (tmp_path / "data.csv", {"encoding": "klingon"}, "--encoding"),
        (tmp_path / "data.csv", {"encoding": "hex"}, "--encoding"),
    ]:
        with pytest.raises(InputError, match=message):
            read(data, **options)
