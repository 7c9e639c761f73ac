"""A path means that file, and a glob means all its rows, live and exported."""

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import close

import sqlve
from sqlve import Factor, InputError, Model

COIN = {"x": ["a", "b"], "p": [1, 3]}


@pytest.fixture(params=["csv", "parquet"])
def suffix(request):
    return request.param


@pytest.fixture
def put(tmp_path):
    """Write text, or columns in the format that the name tells."""

    def put(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            (pq.write_table if name.endswith("parquet") else pyarrow.csv.write_csv)(pa.table(content), path)
        return path

    return put


def exported(*arguments, **options):
    with duckdb.connect() as connection:
        return connection.execute(sqlve.explain(*arguments, **options).to_sql()).fetchall()


def assert_shares(path, expected, name="x"):
    """The column `p` as a factor, live and exported, and as the weights of rows to fit."""
    model = Model([Factor.weights(path, [name], duplicates="sum")])
    expected = {state: close(share) for state, share in expected.items()}
    for found in model, sqlve.fit({name: []}, path, weight="p"):
        assert {row[name]: row["probability"] for row in sqlve.query(found, [name])} == expected
    assert dict(exported(model, "query", [name])) == expected


@pytest.mark.parametrize("folder", ["p=1", "x=c", "P=1/date=2024-01-01", "a[1]", "what?", "a[1]/k=2"])
@pytest.mark.parametrize("name", ["t", "*"])
def test_no_folder_changes_a_file(put, tmp_path, suffix, folder, name):
    put(f"{folder}/t.{suffix}", COIN)
    put(f"a1/t.{suffix}", {"x": ["z"], "p": [1]})
    put(f"whats/t.{suffix}", {"x": ["z"], "p": [1]})
    assert_shares(tmp_path / folder / f"{name}.{suffix}", {"a": 0.25, "b": 0.75})


@pytest.mark.parametrize("top", ["all", "p=7"])
def test_a_folder_adds_a_column_that_the_files_lack(put, tmp_path, suffix, top):
    put(f"{top}/shop=New%20York/t.{suffix}", COIN)
    put(f"{top}/shop=Rome/t.{suffix}", {"x": ["a"], "p": [6]})
    assert_shares(tmp_path / top / "*" / f"*.{suffix}", {"New York": 0.4, "Rome": 0.6}, "shop")


def test_a_name_with_brackets_is_that_file(put, suffix):
    put(f"t1.{suffix}", {"x": ["z"], "p": [1]})
    assert_shares(put(f"t[1].{suffix}", COIN), {"a": 0.25, "b": 0.75})


def test_brackets_that_name_no_file_are_a_glob(put, tmp_path, suffix):
    put(f"t1.{suffix}", COIN)
    assert_shares(tmp_path / f"t[12].{suffix}", {"a": 0.25, "b": 0.75})


def test_a_folder_of_files_is_one_table(put, tmp_path, suffix):
    put(f"t.{suffix}/part-0.{suffix}", COIN)
    put(f"t.{suffix}/part-1.{suffix}", COIN)
    put(f"t.{suffix}/_SUCCESS", "")
    assert_shares(tmp_path / f"t.{suffix}", {"a": 0.25, "b": 0.75})


def test_a_relative_path_with_brackets(put, tmp_path, suffix, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(f"t1.{suffix}", {"x": ["z"], "p": [1]})
    put(f"t[1].{suffix}", COIN)
    assert_shares(f"t[1].{suffix}", {"a": 0.25, "b": 0.75})


def test_the_first_file_does_not_decide_the_types(put, tmp_path, suffix):
    put(f"1.{suffix}", {"x": ["a"], "p": [1]})
    put(f"2.{suffix}", {"p": [0.4, 2.6], "x": ["b", "c"]})
    assert_shares(tmp_path / f"*.{suffix}", {"a": 0.25, "b": 0.1, "c": 0.65})


@pytest.mark.parametrize("other", [pa.array(["0.1"]), pa.array([0.1], pa.float32())])
def test_labels_whose_types_differ_between_files_are_refused(put, tmp_path, other):
    put("1.parquet", {"x": [0.1], "p": [1]})
    put("2.parquet", {"x": other, "p": [1]})
    with pytest.raises(InputError, match="'x' is DOUBLE in .*1.parquet but .*2.parquet"):
        sqlve.count(Model([Factor.weights(tmp_path / "*.parquet", ["x"])]))


def test_a_column_that_only_later_files_have_is_observed(put, tmp_path, suffix, weather):
    put(f"1.{suffix}", {"day": ["mon"]})
    put(f"2.{suffix}", {"day": ["tue"], "wet": ["yes"]})
    arguments = tmp_path / f"*.{suffix}", ["rain"]
    expected = [("mon", close(0.2)), ("tue", close(9 / 13))]
    scores = sqlve.score(weather, *arguments, keep=["day"])
    assert [(row["day"], row["p_rain_yes"]) for row in scores] == expected
    assert sorted(row[:2] for row in exported(weather, "score", *arguments, keep=["day"])) == expected


def test_each_file_has_its_own_title_and_delimiter(put, tmp_path):
    put("1.csv", "Shares\n\nx,p\na,1\nb,1\n")
    put("2.csv", "X;p\nc;1\nd;1\ne;4\n")
    assert_shares(tmp_path / "*.csv", dict.fromkeys("abcd", 0.125) | {"e": 0.5})


def test_a_script_that_lists_files_stops_when_there_is_another(put, tmp_path, connection):
    put("1.csv", "Shares\nx,p\na,1\n")
    put("2.csv", "x,p\nb,1\n")
    script = sqlve.explain(Model([Factor.weights(tmp_path / "*.csv", ["x"])]), "count").to_sql()
    put("3.csv", "x,p\nc,1\n")
    with pytest.raises(duckdb.Error, match="no longer"):
        connection.execute(script).fetchall()


def test_a_ragged_file_in_a_glob_is_named(put, tmp_path, weather):
    put("1.csv", "day,wet\n1,yes\n")
    put("2.csv", "day,wet\n2,yes\n3,no,no\n")
    with pytest.raises(InputError, match="2.csv has rows without the 2 cells"):
        sqlve.score(weather, tmp_path / "*.csv")


@pytest.mark.parametrize("folder", ["p=1", "value=1/c0=z", "a[1]"])
def test_descriptions_saved_models_and_evidence_in_such_folders(
    put, cli, tmp_path, suffix, folder, monkeypatch
):
    monkeypatch.setattr("sqlve.storage.loading.FETCHED_ROWS", 1)
    put(f"{folder}/t[1].{suffix}", COIN)
    put("a1/m.duckdb", "no database")
    description = put(f"{folder}/model.toml", f'[[factors]]\nsource = "t[1].{suffix}"\nscope = ["x"]')
    for _ in "new", "replaced":
        sqlve.write(sqlve.read(description), saved := tmp_path / folder / "m.duckdb")
    assert sqlve.probability(sqlve.read(saved), {"x": "b"}) == close(0.75)
    put(f"{folder}/e1.csv", "x\nb\n")
    evidence = put(f"{folder}/e[1].csv", "x\na\n")
    assert cli.json("count", saved, "--evidence-file", evidence) == cli.json("count", saved, "-e", "x=a")
