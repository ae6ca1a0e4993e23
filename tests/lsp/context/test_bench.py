import json

from foretype_lsp.cli.main import main


def test_the_server_benchmark_times_keys_that_get_suggestions(capsys):
    assert main(["bench", "server", "--places", "2", "--json"]) == 0
    rows = {row["key"]: row["values"] for row in json.loads(capsys.readouterr().out)["rows"]}
    assert len(rows["key_p95"]) == 3
    for file, slow in rows["key_p95"].items():
        assert slow >= rows["key_median"][file] > 0
        assert rows["shown"][file] > 0


def test_the_index_benchmark_measures_a_copy(capsys, tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    assert main(["bench", "index", str(tmp_path), "--copies", "30", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    rows = {row["key"]: row["values"]["Foretype"] for row in report["rows"]}
    assert (report["setup"]["files"], report["setup"]["different"]) == (30, 1)
    assert min(rows[key] for key in ("build", "size", "restart", "save")) > 0
    assert [file.name for file in tmp_path.iterdir()] == ["a.py"]
