"""The commands that have no peer in fairseq, on a small and a large input, with start-up."""

import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

from benchmarks.cases import Case
from benchmarks.measuring import Conditions, print_header, print_row, run, summary
from fairseq_delib import folder as layout
from fairseq_delib.text.corpus import Pair
from fairseq_delib.text.files import write_text

TEST_LINES = (300, 3000)
TRAINING_PAIRS = (2900, 29_000)
ONE_UPDATE = "--passes 1 --workers 1 --preset rnn-tiny -- --max-update 1".split()

# A command's title, the size of its input, and its module and arguments. OUT is a new path.
Job = tuple[str, str, list[object]]
OUT = object()


def report(cases: list[Case], conditions: Conditions) -> None:
    print_header("Command", "Input", "Seconds")
    with tempfile.TemporaryDirectory() as scratch:
        for case in (case for case in cases if case.trained and case.size.is_transformer):
            folder = Path(scratch)
            jobs = [*_test_jobs(case, folder), *_training_jobs(case, folder), *_pack_jobs(cases)]
            for title, size, command in sorted(jobs, key=lambda job: job[0]):
                runs = []
                for _ in range(conditions.repeats):
                    out = Path(tempfile.mkdtemp(dir=scratch), "out")
                    runs.append(run(*(str(out if word is OUT else word) for word in command)))
                print_row(title, size, summary([each.seconds for each in runs]))


def _test_jobs(case: Case, folder: Path) -> Iterator[Job]:
    for count in TEST_LINES:
        pairs, size = list(islice(cycle(case.corpus.pairs("test")), count)), f"{count:,} lines"
        source, reference = _write_sides(folder / f"test{count}", pairs)
        output, ours = folder / f"test{count}.out", ["fairseq_delib"]
        translate = [*ours, "translate", case.folder, "-i", source, "-o"]
        run(*map(str, [*translate, output]))
        yield "`translate`", size, [*translate, OUT]
        files = ["--source", source, "--ref", reference, "-o", OUT]
        yield "`report`", size, [*ours, "report", case.folder, *files]
        yield "`score`", size, [*ours, "score", "--ref", reference, "--hyp", output]
        yield "`score`'s peer, `sacrebleu`", size, ["sacrebleu", reference, "-i", output]
        two = ["--ref", reference, "--hyp", output, source]
        yield "`score`, with a bootstrap", size, [*ours, "score", *two]


def _training_jobs(case: Case, folder: Path) -> Iterator[Job]:
    valid = _write_sides(folder / "valid", case.corpus.pairs("valid")[:20])
    for count in TRAINING_PAIRS:
        pairs, stem = case.corpus.pairs("train")[:count], folder / f"train{count}"
        table, memory = stem.with_suffix(".tsv"), stem.with_suffix(".tmx")
        write_text(table, "".join(f"{source}\t{target}\n" for source, target in pairs))
        write_text(memory, _as_tmx(pairs))
        forms = {"two files": _write_sides(stem, pairs), "TSV": [table], "TMX": [memory]}
        for form, files in forms.items():
            command = ["fairseq_delib", "train", "--train", *files, "--valid", *valid, "--out", OUT]
            yield f"`train` for one update, {form}", f"{len(pairs):,} pairs", command + ONE_UPDATE


def _pack_jobs(cases: list[Case]) -> Iterator[Job]:
    for case in cases:
        if case.size.is_transformer and case.corpus == cases[0].corpus:
            command = ["fairseq_delib", "pack", case.folder / layout.WEIGHTS, "--out", OUT]
            data = ["--data", case.binarised, "-s", layout.SOURCE, "-t", layout.TARGET]
            yield "`pack`", f"`{case.size_name}`", [*command, *data, "--unchecked"]


def _write_sides(stem: Path, pairs: list[Pair]) -> list[Path]:
    paths = [stem.with_suffix(".en"), stem.with_suffix(".fr")]
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        write_text(path, "".join(line + "\n" for line in lines))
    return paths


def _as_tmx(pairs: list[Pair]) -> str:
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="fr"><seg>{}</seg></tuv></tu>\n'
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return f'<tmx version="1.4"><header srclang="en"/><body>\n{units}</body></tmx>\n'
