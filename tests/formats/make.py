"""Make this folder's models: `python tests/formats/make.py FOLDER` adds those that it lacks.

They stand for the models that users already have. So never remake them: when the format changes,
add new ones beside them. The text is tests/toy_text.py's made-up corpus.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import toy_text

import fairseq_delib
from fairseq_delib.cli.main import main

TRAINING = "--max-update 500 --max-tokens 300 --lr 0.01 --encoder-embed-dim 16"
MODELS = {
    "recurrent": ("rnn-tiny", "--encoder-hidden-size 16 --decoder-hidden-size 16"),
    "reversed": ("rnn-tiny", "--encoder-hidden-size 16 --draft-order reversed"),
    "transformer": (
        "transformer-tiny",
        "--encoder-layers 1 --decoder-layers 1 --encoder-ffn-embed-dim 32 --dropout 0 "
        "--encoder-attention-heads 2 --decoder-attention-heads 2",
    ),
}


def make(folder, preset, sizes):
    pairs = toy_text.pairs(608)
    with tempfile.TemporaryDirectory() as scratch:
        files, out = toy_text.write(Path(scratch), "train", pairs[8:]), f"{scratch}/model"
        arguments = ["train", "--train", *map(str, files), "--out", out, "--preset", preset]
        flags = f"--workers 1 --passes 2 -- {TRAINING} {sizes}".split()
        assert main([*arguments, *flags]) == 0
        shutil.copytree(out, folder, ignore=shutil.ignore_patterns("work", ".*"))
    sources = [source for source, _ in pairs[:8]] + ["Cat sees {0} 😀."]
    rows = [
        {name: getattr(result, name) for name in ("source", "draft", "output", "score")}
        for result in fairseq_delib.load(folder).deliberate(sources, draft_weight=0)
    ]
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (folder / "expected.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    for name, settings in MODELS.items():
        if not (folder := Path(sys.argv[1], name)).exists():
            make(folder, *settings)
