import bz2
import gzip
import lzma
from functools import partial

import pytest
from format_samples import BIF, SAMPLES, UAI, load, meaning, refusal

from sqlve.errors import InputError
from sqlve.formats import limits, read

CODECS = {"gz": gzip, "xz": lzma, "bz2": bz2}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("codec", CODECS)
def test_as_windows_saves_it_and_compressed(tmp_path, name, codec):
    data = CODECS[codec].compress(SAMPLES[name].replace("\n", "\r\n").encode("utf-8-sig"))
    assert meaning(load(tmp_path, f"{name}.{codec}".upper(), data)) == meaning(
        load(tmp_path, name, SAMPLES[name])
    )


@pytest.mark.parametrize("codec", CODECS)
def test_damaged_or_oversized_archives(tmp_path, monkeypatch, codec):
    data = CODECS[codec].compress(BIF.encode())
    assert "cut off" in refusal(tmp_path, f"a.bif.{codec}", data[:-20])
    assert f"not really .{codec}" in refusal(tmp_path, f"a.bif.{codec}", BIF)
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    assert "over the limit of 100 bytes" in refusal(tmp_path, f"a.bif.{codec}", data)


def test_encodings_are_not_guessed(tmp_path):
    data = BIF.replace("grey", "très").encode("latin-1")
    assert refusal(tmp_path, "a.bif", data) == "line 2: byte 0xe8 is not UTF-8; save the file as UTF-8 text"


def test_format_overrides_the_suffix(tmp_path):
    assert len(load(tmp_path, "a.bif", UAI, partial(read, format="UAI")).factors) == 3
    assert "pass format=" in refusal(tmp_path, "a.txt", UAI)
    assert "did you mean 'uai'" in refusal(tmp_path, "a.txt", UAI, partial(read, format="uia"))


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "folder.bif").mkdir()
    for name in ("missing.bif", "missing.bif.gz", "folder.bif"):
        with pytest.raises(InputError, match=f"{name}: cannot read the file"):
            read(tmp_path / name)
    with pytest.raises(InputError, match="expected the path of a file"):
        read(3)
