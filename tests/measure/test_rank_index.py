"""The vocabulary's index on disk gives the table's own ranks."""

import pytest

from agenthood.measure.tokens import vocabulary
from agenthood.measure.tokens.rank_index import open_index


@pytest.mark.parametrize("name", vocabulary.PATTERNS)
def test_every_token_has_its_rank_and_nothing_else_has_one(tmp_path, name):
    table = vocabulary.read(name)
    index = open_index(str(tmp_path / "index"), lambda: table)
    assert all(index.get(token) == int(rank) for token, rank in map(bytes.split, table.splitlines()))
    assert [each for each in (b"", b"IQ", b"Q==", b"0", b"bm8gc3VjaCB0b2tlbg==") if each in index] == []


@pytest.mark.parametrize("kept", [0, 10, -1])
def test_a_file_that_is_cut_short_is_made_again(tmp_path, kept):
    path, table = tmp_path / "index", b"IQ== 0\nIg== 1\n"
    open_index(str(path), lambda: table)
    path.write_bytes(path.read_bytes()[:kept])
    assert open_index(str(path), lambda: table).get(b"Ig==") == 1
    assert [each.name for each in tmp_path.iterdir()] == ["index"]


def test_where_none_can_be_written_the_table_is_loaded(tmp_path, monkeypatch):
    text = "naïve zxqvjk 12345 words, " * 3
    expected = len(vocabulary.encoding().encode_ordinary(text))
    for folder, indexed in ((tmp_path, True), (tmp_path / "missing", False)):
        monkeypatch.setattr(vocabulary, "_index_folder", str(folder))
        counter = vocabulary.PieceCounter(vocabulary.DEFAULT)
        assert (counter.count(text), isinstance(counter.ranks, dict)) == (expected, not indexed)
