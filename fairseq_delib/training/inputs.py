"""The training and validation pairs, from whichever kind of file holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_delib.errors import require
from fairseq_delib.text.corpus import Corpus, Example, Pair, hold_out, read_pairs, side_by_side
from fairseq_delib.text.files import read_lines
from fairseq_delib.text.tmx import read_tmx
from fairseq_delib.text.tsv import read_tsv
from fairseq_delib.training.commands import say

HELD_OUT_SHARE = 0.02
MOST_HELD_OUT = 2000
SHOWN_CHARACTERS = 40


@dataclass
class Reader:
    encoding: str
    columns: tuple[int, int] | None = None
    languages: Pair | None = None
    quotes: str | None = None
    found_languages: bool = False  # in a file that was read

    def splits(
        self,
        train_files: Sequence[str],
        valid_files: Sequence[str] | None,
        drafts: Sequence[str] = (),
    ) -> tuple[list[Example], list[Example]]:
        alone = [files[0] for files in (train_files, valid_files or ()) if len(files) == 1]
        require(
            len(drafts) in (0, 1 + bool(valid_files)),
            "--drafts takes a file for --train and, if --valid is given, one for that",
        )
        require(not (drafts and alone), "--drafts goes by line: give a file for each side")
        require(
            not (self.columns or self.languages) or alone,
            "--columns and --languages are for one TSV or TMX file: of two, the source is first",
        )
        require(
            not (self.columns or self.quotes) or not all(map(_is_tmx, alone)),
            "--columns and --quotes are for a TSV file",
        )
        train = self.read(train_files, drafts[:1])
        valid = self.read(valid_files, drafts[1:], every_line=True) if valid_files else []
        require(
            not self.languages or self.found_languages,
            f"no header in {' or '.join(alone)} names the languages: "
            "in place of --languages, give the source's and the target's --columns, such as 2 1",
        )
        if valid:
            return train, valid
        size = len(train)
        train, valid = hold_out(train, min(max(round(size * HELD_OUT_SHARE), 1), MOST_HELD_OUT))
        require(train, "there are too few different pairs to hold any out: give more, or --valid")
        say(f"Held out {len(valid):,} of {size:,} pairs for validation.")
        if duplicates := size - len(train) - len(valid):
            say(f"Left out {duplicates:,}: duplicates of those.")
        return train, valid

    def read(
        self, files: Sequence[str], drafts: Sequence[str] = (), every_line: bool = False
    ) -> list[Example]:
        """`every_line` keeps blank lines before the end of two files, as `score` does."""
        names = " and ".join(files)
        require(len(files) <= 2, f"give two files, or one TSV or TMX file, not {names}")
        corpus = self._one(files[0]) if len(files) == 1 else self._two(files, drafts, every_line)
        nothing = f"no {corpus.unit} has text in both the source and the target of {names}"
        require(any(all(pair[:2]) for pair in corpus.pairs), nothing)
        # The next file is read in the same direction, whatever its own order.
        self.languages = self.languages or corpus.languages
        self.found_languages |= bool(corpus.languages)

        direction = f", {' to '.join(corpus.languages)}" if corpus.languages else ""
        beginnings = " and ".join(repr(text[:SHOWN_CHARACTERS]) for text in corpus.pairs[0])
        say(f"Read {len(corpus.pairs):,} pairs from {names}{direction}.")
        say(f"  The first begins {beginnings}.")
        for omission in corpus.omissions():
            say(f"  {omission}")
        return corpus.pairs

    def _one(self, path: str) -> Corpus:
        if _is_tmx(path):
            return read_tmx(Path(path), self.languages)
        return read_tsv(path, self.encoding, self.columns, self.languages, self.quotes)

    def _two(self, files: Sequence[str], drafts: Sequence[str], every_line: bool) -> Corpus:
        for path in files:
            require(
                _kind(path) not in (".tsv", ".tmx"),
                f"{path} holds both sides: give it alone, or give a file for each side",
            )
        require(files[0] != files[1], f"{files[0]} is given as both the source and the target")
        pairs: list[Example] = [*read_pairs(files[0], files[1], self.encoding)]
        for path in drafts:
            pairs = self._with_drafts(pairs, path, files)
        if every_line:
            while pairs and not any(pairs[-1]):
                pairs.pop()
            return Corpus(pairs=pairs)
        corpus = Corpus()
        for number, pair in enumerate(pairs, start=1):
            corpus.add(number, *pair)
        return corpus

    def _with_drafts(self, pairs: list[Example], path: str, files: Sequence[str]) -> list[Example]:
        sources = (pair[0] for pair in pairs)
        rows = [*side_by_side(sources, read_lines(path, self.encoding), (files[0], path))]
        examples = [(*pair, draft) for pair, (_, draft) in zip(pairs, rows, strict=True)]
        require(
            any(target != draft for _, target, draft in examples),
            f"{path} has the same text as {files[1]}: give the other system's outputs",
        )
        return examples


def _is_tmx(path: str) -> bool:
    return _kind(path) in (".tmx", ".xml")


def _kind(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix
