"""Fetch real text, train a two-pass English-French model on it, and report on each pass."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import corpora
import sacrebleu

from fairseq_delib.text.corpus import Pair, hold_out
from fairseq_delib.text.files import read_lines, write_text

TEST_PAIRS, VALID_PAIRS = 1000, 500
EXAMPLES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/quickstart"))
    parser.add_argument("--max-minutes", default="9")
    args = parser.parse_args()
    data = args.out / "data"
    if not (data / "test.fr").exists():  # the last file that is written
        save_splits(fetch(), data)

    train, valid = ([data / f"{split}.en", data / f"{split}.fr"] for split in ("train", "valid"))
    limit = ["--passes", 2, "--max-minutes", args.max_minutes]
    call("train", "--train", *train, "--valid", *valid, "--out", args.out, *limit)
    output = args.out / "test.jsonl"
    call("translate", args.out, "-i", data / "test.en", "--format", "jsonl", "-o", output)
    show([json.loads(row) for row in read_lines(output)], list(read_lines(data / "test.fr")))
    test = ["--source", data / "test.en", "--ref", data / "test.fr"]
    call("report", args.out, *test, "-o", args.out / "report.html")


def fetch() -> list[Pair]:
    if shutil.which("apt-get"):
        print("Fetching the LibreOffice help in English and French.", flush=True)
        try:
            if pairs := corpora.libreoffice_help():
                return pairs
        except subprocess.CalledProcessError:
            print("apt-get could not download it (try `apt-get update`).")
    print("Fetching Multi30k.", flush=True)
    try:
        return corpora.multi30k()
    except OSError as error:
        sys.exit(f"error: cannot fetch {corpora.MULTI30K}: {error}")


def save_splits(pairs: list[Pair], folder: Path) -> None:
    rest, test = hold_out(pairs, TEST_PAIRS)
    train, valid = hold_out(rest, VALID_PAIRS)
    folder.mkdir(parents=True, exist_ok=True)
    for name, split in {"train": train, "valid": valid, "test": test}.items():
        for language, lines in zip(("en", "fr"), zip(*split, strict=True), strict=True):
            write_text(folder / f"{name}.{language}", "\n".join(lines) + "\n")


def call(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ fairseq-delib {shlex.join(words)}", flush=True)
    command = [sys.executable, "-m", "fairseq_delib", *words]
    if status := subprocess.run(command, check=False).returncode:
        sys.exit(status)


def show(rows: list[dict[str, str]], references: list[str]) -> None:
    changed = [row for row in rows if row["draft"] != row["output"]]
    print(f"\nThe second pass changed {len(changed):,} of {len(rows):,} drafts. The first few:")
    for row in [row for row in changed or rows if len(row["source"]) < 90][:EXAMPLES]:
        print(f"\n  source  {row['source']}\n  draft   {row['draft']}\n  final   {row['output']}")
    print(f"\nsacreBLEU on {len(rows):,} held-out sentences:")
    for title, key in (("first pass, beam 2", "draft"), ("second pass, beam 5", "output")):
        score = sacrebleu.corpus_bleu([row[key] for row in rows], [references]).score
        print(f"  {title:20} {score:.1f}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run it again to continue.")
