import os
import stat

import pytest

from foretype_inference.api import ForetypeError
from foretype_lsp.settings_file import write_setting


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('# é\nmodel  =  "a" # why\n\nthreads=2\n', '# é\nmodel  =  "b" # why\n\nthreads=2\n'),
        ('# mine\nModel = "a"', '# mine\nModel = "b"'),
        ("# mine\nthreads = 2 # few", '# mine\nthreads = 2 # few\nmodel = "b"\n'),
        ('\n# model = "a"', '\n# model = "a"\nmodel = "b"\n'),
        ('keep = 1\n\n[x]\nmodel = "a"\n', 'keep = 1\nmodel = "b"\n\n[x]\nmodel = "a"\n'),
    ],
)
def test_only_the_value_changes(tmp_path, mark, end, old, new):
    file = tmp_path / "config.toml"
    file.write_bytes((mark + old.replace("\n", end)).encode())
    write_setting(file, "model", "b")
    assert file.read_bytes().decode() == mark + new.replace("\n", end)
    assert list(tmp_path.iterdir()) == [file]


def test_a_first_file_is_made_with_its_folder(tmp_path):
    write_setting(tmp_path / "new/config.toml", "model", 'C:\\a "b"')
    assert (tmp_path / "new/config.toml").read_text() == 'model = "C:\\\\a \\"b\\""\n'


def test_any_value_fits_where_single_quotes_were(tmp_path):
    (file := tmp_path / "config.toml").write_text("model = 'a'")
    write_setting(file, "model", "ann's")
    assert file.read_text() == 'model = "ann\'s"'


def test_a_link_stays_and_its_target_keeps_its_mode(tmp_path):
    link, target = tmp_path / "config.toml", tmp_path / "dotfiles/foretype.toml"
    link.symlink_to("dotfiles/foretype.toml")
    write_setting(link, "model", "a")
    target.chmod(0o600)
    write_setting(link, "model", "b")
    assert link.is_symlink() and target.read_text() == 'model = "b"\n'
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("data", "value", "cause"),
    [
        (b"model = \n", "b", "not valid TOML at line 1"),
        ("keep = 1".encode("utf-16"), "b", "UTF-16"),
        (b"keep = 1", "\udcff", "set model in it yourself"),
    ],
)
def test_a_file_that_cannot_be_changed_is_left_alone(tmp_path, data, value, cause):
    (file := tmp_path / "config.toml").write_bytes(data)
    with pytest.raises(ForetypeError, match=cause):
        write_setting(file, "model", value)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (data, [file])


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    (file := tmp_path / "config.toml").write_text("keep = 1")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ForetypeError, match="No space left"):
        write_setting(file, "model", "b")
    assert (file.read_text(), list(tmp_path.iterdir())) == ("keep = 1", [file])


def test_only_an_ordinary_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ForetypeError, match="not an ordinary file"):
        write_setting(tmp_path / "pipe", "model", "b")
    assert (tmp_path / "pipe").is_fifo()
