import pytest


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (b"A\n", "text.x has 2 lines, but .*text.y has 1"),
        (b"", "text.y is empty"),
        (None, "text.y"),
        (b"A\rB\r", "text.y ends its lines with CR alone"),
        (b"A\n\xe9\n", "text.y is not UTF-8, at line 2"),
        (b"A</s>\nB </s> C\n", "text.y, line 2, holds </s>"),
        (b"<pad>\nB\n", "text.y, line 1, holds <pad>"),
    ],
)
def test_unusable_files_are_refused_before_any_work(target, message, stock_command, tmp_path):
    (tmp_path / "text.x").write_text("a\nb")
    if target is not None:
        (tmp_path / "text.y").write_bytes(target)
    flags = ["-s", "x", "-t", "y", "--trainpref", tmp_path / "text", "--destdir", tmp_path / "bin"]
    with pytest.raises(OSError, match=message):
        stock_command("preprocess", *flags)
    assert not (tmp_path / "bin").exists()


@pytest.mark.parametrize(
    ("target", "flags"),
    [("A\n", "--dict-only --validpref missing"), ("A </s> B\nC\n", "--task language_modeling")],
)
def test_what_is_sound_for_other_uses_is_taken(target, flags, stock_command, tmp_path):
    (tmp_path / "text.x").write_text("a\nb")
    (tmp_path / "text.y").write_text(target)
    where = ["--trainpref", tmp_path / "text", "--destdir", tmp_path]
    stock_command("preprocess", "-s", "x", "-t", "y", *where, *flags.split())
    assert (tmp_path / "dict.y.txt").read_text().startswith("A 1")
