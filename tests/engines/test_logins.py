"""A password is never shown, and never becomes a file's name. Nothing here makes a connection."""

import traceback
from pathlib import Path

import pytest

import sqlve
from sqlve import InputError

URL = "postgresql://ann:s3cret@db/shop"
UNDERSTOOD = [
    "sslmode=disable host=db password=s3cret",
    "application_name='my job' password = 's3cret word' host=db",
    f" {URL}\n",
    f'"{URL}"',
    f"'{URL}'",
    URL.replace("postgresql", "Postgres+psycopg"),
    "jdbc:postgresql://db/shop?user=ann&password=s3cret",
]
REFUSED = [
    "Host=db;Username=ann;Password=s3cret",
    "Driver={PostgreSQL};Server=db;PWD=s3cret",
    "jdbc:mysql://db/shop?password=s3cret",
    "ann:s3cret@db/shop",
    "postgresql:/ann:s3cret@db/shop",
    "postgresql://ann:s3cret",
    f"DATABASE_URL={URL}",
    f'"{URL}',
    "md:shop?motherduck_token=s3cret",
    Path(URL),
    Path("host=db password=s3cret"),
]


@pytest.fixture
def logins(monkeypatch, tmp_path):
    """What psycopg was asked to connect to. It fails, and quotes all of that."""
    psycopg, asked = pytest.importorskip("psycopg"), []

    def connect(login, **_):
        asked.append(psycopg.conninfo.conninfo_to_dict(login))
        raise psycopg.OperationalError(f"cannot reach {login}")

    monkeypatch.setattr(psycopg, "connect", connect)
    monkeypatch.chdir(tmp_path)
    yield asked
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("target", UNDERSTOOD + REFUSED, ids=range(len(UNDERSTOOD + REFUSED)))
def test_a_login_is_understood_or_refused(logins, cli, target):
    with pytest.raises(InputError) as caught:
        sqlve.connect(target)
    assert [login["host"] for login in logins] == ["db"] * (target in UNDERSTOOD)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    for more in [], ["--to-table", "answer"]:
        message = cli.error(2, "count", "model.bif", "--engine", target, *more)
        assert "s3cret" not in message and "there is no database" not in message


@pytest.mark.parametrize(
    "words", [[URL], ["count", URL], ["mpe", "m.bif", "--engin", URL], ["mpe", "m.bif", "password=s3cret"]]
)
def test_a_misplaced_login_is_not_repeated(cli, words):
    assert "s3cret" not in cli.error(2, *words)


@pytest.mark.parametrize("name", ["date=2024-01-01.duckdb", "ann@home.duckdb", "passwords.duckdb"])
def test_a_file_may_have_a_name_like_that(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    sqlve.connect(name).close()
    assert Path(name).exists()


@pytest.mark.parametrize("call", [sqlve.read, lambda text: sqlve.connect(max_disk=text)])
def test_no_error_repeats_a_password(call):
    with pytest.raises(InputError) as caught:
        call(URL)
    assert "ann:***@db" in str(caught.value) and "s3cret" not in repr(caught.value)
