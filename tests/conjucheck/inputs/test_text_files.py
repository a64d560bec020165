import gzip
from fractions import Fraction

import numpy as np
import pytest

import closed_form as cf
from conjucheck import InputError, read_problem

pytestmark = pytest.mark.usefixtures("any_blocks")

CLEAN = "y,x,g\n1234.5,-0.25,a\n2,1.5,b\n3.75,2,a\n4,30,b\n"
PHI = [[1, -0.25, 0], [1, 1.5, 1], [1, 2, 0], [1, 30, 1]]
T = [1234.5, 2, 3.75, 4]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(path, formula="y ~ x + g", **options):
    return read_problem(path, formula, cf.Gaussian(0, sd=2), noise_sd=0.5, **options)


def edited(old, new, text=CLEAN):
    assert old in text
    return text.replace(old, new, 1)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces and tabs": CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands commas": edited("1234.5", '"1,234.5"'),
    "thousands points": edited("1234,5", "1.234,5", EUROPEAN),
    "thousands spaces": edited("1234,5", "1\N{NO-BREAK SPACE}234,5", EUROPEAN),
    "typographic minus": edited("-", "\N{MINUS SIGN}"),
    "exponent": edited("1234.5", "1.2345E+03"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("a\n", "a\n\n  \n,,\n") + ",,\n\n",
    "padded cells": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",a", ', "a" '),
    "title": "Regression of y on x, by g\n\n" + CLEAN,
    "title from a spreadsheet": "My data,,\nExported:,2024,\n,,\n" + CLEAN,
    "group names above the header": "outcome,inputs,inputs\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "comments": "# made by hand\n" + edited("2,1.5", "# 9,9,c\n2,1.5") + "# end\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "delimiter ends each line": CLEAN.replace("\n", ",\n"),
    "delimiter ends each row of data": edited("g,\n", "g\n", CLEAN.replace("\n", ",\n")),
    "R's row names": 'y x g\n"1" 1234.5 -0.25 a\n"2" 2 1.5 b\n"3" 3.75 2 a\n"4" 4 30 b\n',
    "capitals in the header": edited("y,x,g", "Y,X,G"),
    "line break in an unused cell": edited(
        "a,\n", 'a,"two\n# lines"\n', edited("g,", "g,note", CLEAN.replace("\n", ",\n"))
    ),
    "inch mark in an unused cell": edited(
        "a,\n", 'a,5" pipe\n', edited("g,", "g,note", CLEAN.replace("\n", ",\n"))
    ),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, text):
    problem = read(write(text))
    assert problem.Phi.tolist() == PHI
    assert problem.t.tolist() == T
    assert problem.rows_dropped == 0


# Each is refused with `message`, and reads like the clean file given `options`.
AMBIGUOUS = {
    "no header": (edited("y,x,g\n", ""), "line 1: expected a header", {"columns": ["y", "x", "g"]}),
    "footer": (CLEAN + "Source: us\n", "line 6: expected 3 cells.*-last-line 5", {"last_line": 5}),
    "totals": (CLEAN + ",,\nTotal,33,a\n", "line 7", {"last_line": 5}),
    "cp1252": (("Größe\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "colons": (CLEAN.replace(",", ":"), "no column 'y'", {"delimiter": ":"}),
}


@pytest.mark.parametrize(("text", "message", "options"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_file_is_refused_until_an_option_settles_it(write, text, message, options):
    with pytest.raises(InputError, match=message):
        read(write(text))
    assert read(write(text), **options).Phi.tolist() == PHI


@pytest.mark.parametrize("text", ["y;x\n1;1,234\n2;987\n", 'y,x\n1,"1,234"\n2,987\n'])
def test_one_comma_before_three_digits_is_never_guessed(write, text):
    with pytest.raises(InputError, match=r"line 2.*'1,234'.*--decimal"):
        read(write(text), "y ~ x")
    assert read(write(text), "y ~ x", decimal=",").Phi[:, 1].tolist() == [1.234, 987]
    assert read(write(text), "y ~ x", decimal=".").Phi[:, 1].tolist() == [1234, 987]


def test_one_point_before_three_digits_is_not_guessed_between_semicolons(write):
    with pytest.raises(InputError, match="--decimal"):
        read(write("y;x\n1;1.234\n2;987\n"), "y ~ x")


def test_a_row_of_totals_is_refused_though_its_label_is_not_used(write):
    path = write("site,y,x\np,1,2\nq,2,3\nTotal,3,5\n")
    with pytest.raises(InputError, match="line 4: 'Total'"):
        read(path, "y ~ x")
    assert read(path, "y ~ x", last_line=3).t.tolist() == [1, 2]
    assert read(path, "y ~ x", last_line=4).t.tolist() == [1, 2, 3]


@pytest.mark.parametrize("mark", ["", "?", "NA", "n/a", " NaN ", "#N/A", ".", "-"])
def test_a_missing_number_drops_its_row_and_is_counted(write, mark):
    problem = read(write(edited("2,1.5", f"9,{mark},c\n2,1.5")))
    assert problem.Phi.tolist() == PHI  # nor does the level c of that row survive
    assert problem.rows_dropped == 1
    assert "dropped 1 row with a missing value: 1 in 'x'" in problem.notes[0]


def test_a_gap_in_an_unused_column_drops_nothing(write):
    assert read(write(edited("1.5", "NA")), "y ~ g").rows_dropped == 0


def test_the_marks_of_missing_values_can_be_changed(write):
    path = write(CLEAN.replace(",b", ",NA") + "5,-999.0,a\n6,lost,a\n")
    problem = read(path, missing=["-999", "lost"], not_missing=["NA"])
    assert problem.names == ("Intercept", "x", "g[T.a]")
    assert problem.t.tolist() == T


REFUSED = {
    "stray word": (edited("30", "about 30"), "line 5: expected a number in column 'x'.*--missing"),
    "stray word first": (edited("-0.25", "#DIV/0!"), "column 'x'"),
    "underscore": (edited("30", "2024_01"), "line 5"),
    "superscript": (edited("30", "10²"), "line 5"),
    "infinity": (edited("30", "inf"), "line 5: expected a finite number"),
    "number among words": (edited("4,30,b", "4,30,7"), r"line 5.*C\(g\)"),
    "two spellings": (edited("4,30,b", "4,30,B"), "both 'B' and 'b'"),
    "prices": ("y,x,g\n1,$2,a\n2,$3.50,b\n", r"amounts or dates as text, such as '\$2'"),
    "percentages": ("y,x,g\n1,2%,a\n2,3%,b\n", "amounts or dates"),
    "units": ("y,x,g\n1,2 kg,a\n2,3 kg,b\n", "amounts or dates"),
    "dates": ("y,x,g\n1,2024-01-31,a\n2,2024-02-01,b\n", "amounts or dates"),
    "short row": (edited("2,1.5,b", "2,1.5"), "line 3: expected 3 cells as in the header, got 2"),
    "long row": (edited("2,1.5,b", "2,1,5,b"), "line 3: expected 3 cells"),
    "unclosed quote": (edited("1.5,b", '1.5,"b'), "line 3: a quotation mark"),
    "column twice": (edited("y,x,g", "y,x,x"), "columns 2 and 3 are both called 'x'"),
    "mistyped column": (edited("y,x,g", "y,xx,g"), "no column 'x'. Did you mean 'xx'"),
    "header only": ("y,x,g\n", "expected rows of data, got none"),
    "every row has a gap": ("y,x,g\n1,,a\n2,,b\n", "a missing value in each: 2 in 'x'"),
    "blank": ("\n\n", "no rows"),
    "empty": ("", "is empty"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_a_fault_is_named_with_its_place(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text))


@pytest.mark.parametrize("labels", ["1A 1B 2A 2B", "1st 2nd 3rd", "18-24 25-34 65+", "None Low A1"])
def test_categories_with_digits_need_no_C(write, labels):
    path = write("y,g\n" + "".join(f"1,{label}\n" for label in labels.split()))
    assert len(read(path, "y ~ g").names) == len(labels.split())


def test_new_rows_need_a_header(write):
    with pytest.raises(InputError, match="expected a header above the new rows"):
        read(write(CLEAN), "y ~ x", predict=write("1\n2\n", "new.csv"))


def test_C_takes_any_values_as_categories(write):
    problem = read(write("y,g\n1,3+\n2,1\n3,a\n4,A\n"), "y ~ C(g)")
    assert problem.names == ("Intercept", "C(g)[T.3+]", "C(g)[T.A]", "C(g)[T.a]")


def test_a_first_row_of_numbers_is_data_or_header_as_the_user_says(write):
    path = write("2019 2020\n1 2\n3 5\n")
    assert read(path, "x2 ~ x1", no_header=True).t.tolist() == [2020, 2, 5]
    assert read(path, "`2020` ~ `2019`", header_line=1).t.tolist() == [2, 5]
    with pytest.raises(InputError, match="--columns: expected 2 names"):
        read(path, "y ~ x", columns=["y", "x", "z"])


def test_a_first_row_with_gaps_is_not_taken_for_a_title(write):
    problem = read(write("1,,\n2,3,4\n5,6,7\n"), "x1 ~ 1", no_header=True)
    assert problem.t.tolist() == [1, 2, 5]


def test_a_cell_that_equals_a_given_name_is_not_taken_for_the_header(write):
    assert read(write("1,a\n2,g\n3,a\n"), "y ~ g", columns=["y", "g"]).t.tolist() == [1, 2, 3]


def test_the_header_that_numpy_writes_as_a_comment(tmp_path):
    np.savetxt(tmp_path / "data.txt", [[1, 2], [3, 4.5]], header="y x")
    assert read(tmp_path / "data.txt", "y ~ x").Phi[:, 1].tolist() == [2, 4.5]


def test_a_single_column_with_decimal_commas(write):
    assert read(write("y\n1,5\n2,25\n3,5\n"), "y ~ 1").t.tolist() == [1.5, 2.25, 3.5]


def test_accents_stored_in_two_ways_are_one_name_and_one_category(write):
    path = write("y,gro\u0308ße\n1,e\u0301\n2,\u00e9\n3,a\n")
    assert read(path, "y ~ gr\u00f6ße").names == ("Intercept", "gr\u00f6ße[T.\u00e9]")


def test_a_compressed_file(write):
    assert read(write(gzip.compress(CLEAN.encode()), "data.csv.gz")).Phi.tolist() == PHI
    with pytest.raises(InputError, match="cannot be read"):
        read(write(gzip.compress(CLEAN.encode())[:-9], "data.csv.gz"))


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_numbers_are_rounded_correctly(write, delimiter):
    rng = np.random.default_rng(0)
    cells = [f"0.{rng.integers(10**17, 10**18)}123e{rng.integers(-20, 20)}" for _ in range(60)]
    cells += ["9007199254740993.0", "9007199254740993.0000001"]  # a tie, and just above it
    text = f"y{delimiter}x\n" + "".join(f"{cell}{delimiter}1\n" for cell in cells)
    path = write(text.replace(".", ",") if delimiter == ";" else text)
    assert read(path, "y ~ 0 + x").t.tolist() == [float(Fraction(cell)) for cell in cells]


def test_rows_that_are_taken_for_comments_are_counted(write):
    text = "tank,y\n# 1,5\nA,1\n# drained, then refilled\nB,2\n# 2,7\n"
    problem = read(write(text), "y ~ 1")
    assert problem.t.tolist() == [1, 2]
    [note] = problem.notes
    assert note.endswith("left out 2 rows marked as a comment by '# ', from line 2.")


def test_a_first_row_that_does_not_fit_is_no_footer(write):
    with pytest.raises(InputError, match='as in "1,5"') as refusal:
        read(write("y,x\n1,5,2\n2,5,3\n1,5,4\n"), "y ~ x")
    assert "--last-line" not in str(refusal.value)
