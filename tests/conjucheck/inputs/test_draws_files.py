import numpy as np
import pandas as pd
import pytest
import xarray as xr

from conjucheck import InputError, read_draws
from conjucheck.inputs import draws as draws_module

W = np.random.default_rng(0).normal(size=(2, 5, 3))
LONG = pd.DataFrame(
    {"chain": np.repeat([0, 1], 5), "draw": np.tile(range(5), 2), "w[0]": W[:, :, 0].ravel()}
)


def stan_csv(values, settings="", warm_up=()):
    rows = ["".join(f"-7,0,{x!r}\n" for x in part) for part in (warm_up, values)]
    return (
        f'# model = "a,b\n{settings}lp__,divergent__,beta.1\n{rows[0]}'
        f"# Adaptation terminated\n# 0.05, 0.07, 0.1\n{rows[1]}# \n#  Elapsed Time: 0.06 seconds\n"
    )


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("settings", "warm_up"),
    [
        ("#     num_warmup = 1000 (Default)\n#     save_warmup = 0 (Default)\n", []),
        ("#     num_warmup = 2\n#     save_warmup = 1\n#     thin = 1 (Default)\n", [9, 9]),
        ("#     num_warmup = 7\n#     save_warmup = true\n#     thin = 3\n", [9, 9, 9]),
        ("# iter=4\n# warmup=2\n# save_warmup=1\n# thin=1\n", [9, 9]),
        ("# method = variational\n", [9]),
    ],
)
def test_stan_files_are_chains_without_their_warm_up(write, settings, warm_up):
    files = [write(stan_csv([i, 0.5], settings, warm_up), f"{i}.csv") for i in (1, 2)]
    draws = read_draws(*files)
    assert draws["beta.1"].tolist() == [[1, 0.5], [2, 0.5]]
    assert draws["divergent__"].shape == (2, 2)


@pytest.mark.parametrize(
    "text",
    [
        LONG.to_csv(index=False),
        LONG.to_csv(),
        LONG.sample(frac=1, random_state=0).to_csv(index=False),
        LONG.drop(columns="draw").sort_index(key=lambda i: i % 5, kind="stable").to_csv(),
        LONG.to_csv(index=False, sep=";", decimal=","),
        LONG.rename(columns={"chain": ".chain", "draw": ".iteration"}).to_csv(sep="\t"),
        LONG.assign(chain=np.repeat(["first", "second"], 5), model="ours").to_csv(),
        pd.concat([LONG.assign(warmup=True), LONG.assign(warmup=False)]).to_csv(),
    ],
    ids=["plain", "index", "shuffled", "interleaved", "European", "R", "words", "warm-up"],
)
def test_a_table_is_put_in_chain_and_draw_order(write, text):
    draws = read_draws(write(text))
    assert list(draws) == ["w[0]"]
    np.testing.assert_array_equal(draws["w[0]"], W[:, :, 0])


def test_a_gap_stays_in_the_draws_so_that_they_fail(write):
    assert np.isnan(read_draws(write("a,b\n1,nan\n,2\n3,4\n"))["b"]).tolist() == [[1, 0, 0]]


def test_bare_numbers_keep_their_first_row(tmp_path):
    np.savetxt(tmp_path / "a.txt", W[0])
    pd.DataFrame(W[1]).to_csv(tmp_path / "b.csv")
    pd.DataFrame(W[1]).to_csv(tmp_path / "c.csv", index=False)
    np.testing.assert_array_equal(read_draws(tmp_path / "a.txt", tmp_path / "b.csv"), W)
    np.testing.assert_array_equal(read_draws(tmp_path / "c.csv"), W[1])


def test_numpy_files(tmp_path):
    np.save(tmp_path / "all.npy", W)
    np.testing.assert_array_equal(read_draws(tmp_path / "all.npy"), W)
    for chain in (0, 1):
        np.save(tmp_path / f"{chain}.npy", W[chain])
        np.savez(tmp_path / f"{chain}.npz", w=W[chain], sigma=W[chain, :, 0])
    np.testing.assert_array_equal(read_draws(tmp_path / "0.npy", tmp_path / "1.npy"), W)
    np.testing.assert_array_equal(read_draws(tmp_path / "0.npz", tmp_path / "1.npz")["w"], W)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", w=np.array([{}]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="cannot be read as a NumPy file of numbers"):
            read_draws(tmp_path / name)


def test_netcdf_files_give_their_posterior_and_divergences(tmp_path):
    for chain in (0, 1):
        groups = {
            "posterior": xr.Dataset({"w": (("k", "draw", "chain"), W[[chain]].T)}, {"k": [*"abc"]}),
            "warmup_posterior": xr.Dataset({"w": (("chain", "draw"), np.ones((1, 9)))}),
            "sample_stats": xr.Dataset({"diverging": (("chain", "draw"), W[[chain], :, 0] > 0)}),
        }
        xr.DataTree.from_dict(groups).to_netcdf(tmp_path / f"{chain}.nc", engine="h5netcdf")
    tree = read_draws(tmp_path / "0.nc", tmp_path / "1.nc")
    assert set(tree.children) == {"posterior", "sample_stats"}
    np.testing.assert_array_equal(tree["posterior"]["w"], W)
    np.testing.assert_array_equal(tree["sample_stats"]["diverging"], W[:, :, 0] > 0)
    assert tree["posterior"]["k"].values.tolist() == ["a", "b", "c"]


def test_a_netcdf_file_without_groups(tmp_path):
    xr.Dataset({"w": (("draw", "k"), W[0])}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    np.testing.assert_array_equal(read_draws(tmp_path / "a.nc")["posterior"]["w"], W[:1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", LONG[:-1].to_csv(), "line 7: expected chains of equal length"),
        ("a.csv", LONG.drop(columns="chain").to_csv(), "draw 0 occurs twice"),
        ("a.csv", "a,b\n1,2\n3,oops\n", "line 3: expected a number in column 'b'"),
        ("a.csv", "a,a\n1,2\n", "two columns are called 'a'"),
        ("a.csv", "a,b\n", "expected rows of draws"),
        ("a.csv", stan_csv([1, 2]).partition("# \n")[0] + "-7,0", "expected 3 cells"),
        ("a.csv", stan_csv([1], "# method = optimize\n"), "has no draws"),
        ("a.csv", stan_csv([1], "# save_warmup = 1\n"), "does not say how many"),
        ("a.csv", stan_csv([1], "# save_warmup = 1\n# num_warmup = 9\n"), "after the warm-up"),
        ("a.nc", "a,b\n1,2\n", "cannot be read as netCDF"),
        ("a.npy", "a,b\n1,2\n", "cannot be read as a NumPy file"),
        ("a.npz", "PK broken", "cannot be read as a NumPy file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_draws(write(text, name))


def test_files_must_be_distinct_and_alike(write):
    short, long = write(stan_csv([1, 2]), "1.csv"), write(stan_csv([1, 2, 3]), "2.csv")
    with pytest.raises(InputError, match="given twice"):
        read_draws(short, short)
    with pytest.raises(InputError, match=r"1.csv holds chains of 2 draws.*2.csv holds chains of 3"):
        read_draws(short, long)


def test_the_limit_on_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(draws_module, "MAX_VALUES", 20)
    np.save(tmp_path / "a.npy", W)
    np.savez(tmp_path / "a.npz", w=W)
    LONG.to_csv(tmp_path / "a.csv")
    xr.Dataset({"w": (("chain", "draw", "k"), W)}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="holds over 20 values"):
            read_draws(file)
