import gzip

import pytest

from tests.sources.reading import refusal, rows, write


@pytest.fixture
def log(tmp_path):
    return lambda content: write(tmp_path / "log", content)


def test_values_stay_as_they_were_typed(log):
    values = ["1.10", "12345678901234567890123", '"007"', "true", "null", "NaN"]
    path = log("".join(f'{{"x": {value}}}\n\n' for value in values))
    expected = ["1.10", "12345678901234567890123", "007", "true", None, None]
    assert rows(path, ["X"]) == [(value,) for value in expected]


def test_a_key_may_first_appear_on_the_last_line(log):
    lines = b'{"grp": "A"}\n' * 3000 + b'{"GRP": "B", "hired": 1}'
    assert rows(log(gzip.compress(lines))) == [("A", None)] * 3000 + [("B", "1")]


def test_nested_objects_have_dotted_names(log):
    path = log('{"who": {"sex": "F"}, "tags": [1]}\n{"who": null}\n')
    assert rows(path, ["who.sex"]) == rows(path, None) == [("F",), (None,)]
    assert "'tags' is nested" in refusal(path, ["tags"])


def test_an_array_of_objects_is_a_log(log):
    assert rows(log('[\n {"grp": "A",\n  "hired": 1},\n {}\n]')) == [("A", "1"), (None, None)]


@pytest.mark.parametrize(
    "content",
    [
        '{"grp": 1}\n\n{"grp": "secret\n',
        '{"grp": 1}\n\n["secret"]\n',
        '{"grp": 1}\n\n{"grp": 1} {"grp": "secret"}\n',
        '{"grp": 1}\n\n{"grp": 1, "Grp": "secret"}\n',
        '[\n{"grp": 1},\n{"grp": "secret"}',
        '{"grp": 1}\n\n' + '{"a":' * 5000,
    ],
    ids=range(6),
)
def test_a_bad_line_is_named_by_number(log, content):
    message = refusal(log(content))
    assert "line 3 " in message and "secret" not in message
