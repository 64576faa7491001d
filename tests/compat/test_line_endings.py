import pytest
from fairseq.data import Dictionary, data_utils


@pytest.mark.parametrize(("storage", "workers"), [("mmap", 1), ("mmap", 2), ("raw", 1)])
def test_a_lone_cr_and_a_byte_order_mark_change_no_sentence(
    stock_command, tmp_path, storage, workers
):
    (tmp_path / "text.x").write_bytes(b"\xef\xbb\xbfa\rb\rc\rd\re\rf\na b\r\nc\n")
    flags = ["--only-source", "-s", "x", "--dataset-impl", storage, "--workers", workers]
    stock_command("preprocess", *flags, "--trainpref", tmp_path / "text", "--destdir", tmp_path)
    words = Dictionary.load(str(tmp_path / "dict.x.txt"))
    corpus = data_utils.load_indexed_dataset(str(tmp_path / "train.x-None.x"), words, storage)
    assert [words.string(corpus[i]) for i in range(len(corpus))] == ["a b c d e f", "a b", "c"]
