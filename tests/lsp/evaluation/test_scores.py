import pytest

from foretype_instruments.evaluation.holes import Hole
from foretype_instruments.evaluation.scores import is_right, mark, mean, ratio, share
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.syntax.languages import language_of


def hole(marked, truth, path="a.py", one_line=True):
    cursor = Cursor(marked.replace("$0", ""), marked.index("$0"), path)
    return Hole(path, language_of(path).name, cursor, truth, one_line)


@pytest.mark.parametrize(
    ("truth", "text", "right"),
    [
        ("total + 1", "", None),
        ("a)", "a)", True),
        ("total + 1", "total", True),
        ("total + 1", "tot", False),
        ("total + 1", "total + 12", False),
        ("total + 12", "total + 1", False),
        ("total + 1", "total + 1\nmore", False),
        ("total + 1", "\ntotal + 1", False),
        ("len(s.notes) + 1", "len(s.notes", False),
        ("len(s.notes) + 1", "len(s.notes)", True),
        ("f('(') + 1", "f('(')", True),
        ('"low tide"', '"low', False),
    ],
)
def test_right_is_the_true_text_or_a_start_that_is_closed_and_ends_a_word(truth, text, right):
    assert is_right(hole("x = $0\n", truth), text) is right


@pytest.mark.parametrize(
    ("path", "marked", "text", "is_open"),
    [
        ("a.go", "package a\nfunc f() {\n\tif $0\n}\n", "err != nil {", True),
        ("a.go", "package a\nfunc f() {\n\tif $0\n\t}\n}\n", "err != nil {", False),
        ("a.py", "if $0\n", "a:", True),
        ("a.py", "if $0\n    b\n", "a:", False),
        ("a.py", "f(a, $0\n", "b", True),
        ("a.py", "f(a, $0)\n", "b", False),
        ("a.py", "f(a, $0\n", "b)(c", True),
    ],
)
def test_what_the_file_closes_is_not_open(path, marked, text, is_open):
    assert mark(hole(marked, "other", path), "", text).leaves_open is is_open


def test_only_a_right_suggestion_saves_characters():
    place = hole("x = $0\n", "total + 1")
    assert [mark(place, "", text).characters_saved for text in ("total", "tot", "")] == [5, 0, 0]
    assert ratio([5, 0], [5, 15]).value == pytest.approx(0.25)


def test_a_body_is_whole_if_all_of_it_is_offered_and_parses():
    place = hole("def f():\n    $0\n", "return 1", one_line=False)
    assert mark(place, "a = 1\n    return a", "a = 1\n    return a").whole_offered
    for invoked, automatic in ("a = 1\n    b", "a = 1"), ("a +", "a +"), ("# a", "# a"), ("", ""):
        assert mark(place, invoked, automatic).whole_offered is False


@pytest.mark.parametrize(
    ("text", "right"), [("a()", True), ("a()\n  b()", True), ("a()\n  c()", False)]
)
def test_nothing_may_be_wrong_in_a_block(text, right):
    assert is_right(hole("if x:\n  $0\n", "a()\n  b()\n  c()", one_line=False), text) is right


def test_a_line_is_scored_by_the_first_line():
    marks = mark(hole("x = $0\n", "abcd"), "abcd\ny = 1", "")
    assert (marks.exact_match, marks.more_lines, marks.shown) == (True, True, False)
    marks = mark(hole("x = $0\n", "abcd"), "abxd", "abxd")
    assert (marks.exact_match, marks.edit_similarity, marks.more_lines) == (False, 0.75, False)


@pytest.mark.parametrize(
    ("path", "marked", "truth", "text", "ended", "any_error"),
    [
        ("a.py", "f($0\n", "a)", "b)", False, False),
        ("a.py", "f($0\n", "a)", "b))", True, True),
        ("a.py", "f($0\n", "a)", "'(' b)  # (", True, True),
        ("a.py", "f($0\n", "a)", "g(b)", None, True),
        ("a.py", "$0\n", "a", "if a:", None, True),
        ("a.py", "$0\n    a)\n", "f(", "f(b)", True, True),
        ("a.py", "f($0\n)(", "a)", "b))", None, None),
        ("a.py", "f($0\n", "a)", "", None, None),
        ("a.go", "package a\nfunc f() {\n\t$0\n}\n", "g()", "i++", False, False),
        ("a.ts", "let a = $0\n", "1;", "1 2);", True, True),
        ("a.rb", "a = $0\n", "1", "1)", True, True),
        ("a.hs", "a = $0\n", "1", "1)", None, None),
    ],
)
def test_syntax_errors(path, marked, truth, text, ended, any_error):
    marks = mark(hole(marked, truth, path), text, "")
    assert (marks.syntax_error, marks.any_syntax_error) == (ended, any_error)


def test_intervals():
    found = share([True] * 30 + [False] * 70 + [None])
    assert (found.value, found.count) == (0.3, 100)
    assert (found.low, found.high) == pytest.approx((0.2189, 0.3958), abs=1e-4)
    assert share([None]) is None
    assert mean([0.4, 0.6]).high == pytest.approx(0.696, abs=1e-3)
    assert (mean([0.5]).low, mean([0.5]).high) == (0, 1)
