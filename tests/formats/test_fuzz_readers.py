import re
from contextlib import suppress

import pytest
from format_samples import SAMPLES, load
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlve.errors import InputError
from sqlve.formats import read, read_evidence, read_query

FILES = {name: (text, read) for name, text in SAMPLES.items()} | {
    "a.evid": ("1\n2 0 1 3 0\n", read_evidence),
    "a.query": ("2 5 1\n", read_query),
}
ODD = [
    *(b"", b"0", b"1", b"2", b"-1", b"-0", b"1e308", b"1e999", b"0e" + b"9" * 30, b"nan", b"1/0", b"1_0"),
    *(b"9" * 12, b"9" * 30, b"9" * 5000, b"\xff", b"\x00", b"\r", b"\n", "²".encode(), "\u2003".encode()),
    *(b'"', b"\\", b"/*", b"//", b"%", b"#", b"(", b")", b"{", b"}", b";", b"|", b"<", b"&a;", b"h", b"w"),
]


@pytest.mark.parametrize("name", FILES)
def test_any_mutation_is_read_or_refused(tmp_path, name):
    text, reader = FILES[name]
    tokens = re.findall(rb"[\w.-]+|\s+|.", text.encode())
    places = st.sampled_from(range(len(tokens)))
    edits = st.tuples(
        places, st.sampled_from([1, 1, 1, 0, 2, 7]), st.sampled_from(ODD) | st.sampled_from(tokens)
    )

    @settings(derandomize=True, database=None, deadline=None, max_examples=100)
    @given(st.lists(edits, min_size=1, max_size=3))
    def check(changes):
        mutated = list(tokens)
        for place, length, replacement in changes:
            mutated[place : place + length] = [replacement]
        with suppress(InputError):
            assert load(tmp_path, name, b"".join(mutated), reader) is not None

    check()
