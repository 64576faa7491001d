"""Choose each sentence's best hypothesis in a Moses n-best list."""

import argparse
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from fairseq_delib.cli.arguments import add_encoding, add_model, load_model, share
from fairseq_delib.cli.output import add_output, writer
from fairseq_delib.errors import InputError, require
from fairseq_delib.text.corpus import read_pairs
from fairseq_delib.text.files import clean, read_lines
from fairseq_delib.text.nbest import Entry, read_lists
from fairseq_delib.training.commands import say

if TYPE_CHECKING:
    from fairseq_delib.evaluation.sacre import Bleu
    from fairseq_delib.hub import Translator

WINDOW_LISTS = 32
SAFE_LENGTH = 1000  # So many characters cannot make more subwords than a model reads.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--source", required=True, metavar="FILE", help="line n is the source of id n, from 0")
    add("--nbest", required=True, metavar="FILE", help="plain, or compressed as .gz")
    add("--weight", type=share, default=0.5, help="the model's share of the score (default: 0.5)")
    add("--oracle", metavar="REF", help="choose by BLEU against REF, and compare the three choices")
    add_output(parser)
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    if args.oracle:
        pairs = read_pairs(args.source, args.oracle, args.encoding)
    else:
        pairs = [(source, "") for source in read_lines(args.source, args.encoding)]
    sources = [source for source, _ in pairs]
    long_ones = []
    if Path(args.nbest).is_file():  # Find a bad line before scoring any.
        entries_in_turn = chain.from_iterable(_lists(args, sources))
        long_ones = [
            x for x in entries_in_turn if max(len(x.text), len(sources[x.sentence])) > SAFE_LENGTH
        ]

    with writer(args, [args.source, args.nbest, args.oracle]) as output:
        translator = load_model(args)
        for entry in long_ones:
            try:
                translator.score_lists(
                    [sources[entry.sentence]], [[entry.text]], passes=args.passes
                )
            except InputError as error:
                raise InputError(
                    f"{args.nbest}, line {entry.line}, or its source: {error}"
                ) from None
        choices: list[list[str]] = []
        scored = _scored(translator, args, sources)
        progress = tqdm(scored, total=len(sources), unit=" lists", disable=None)
        for (_, reference), (entries, log_probs) in zip(pairs, progress, strict=True):
            own = [entry.score for entry in entries]
            mixed = [
                args.weight * a + (1 - args.weight) * b for a, b in zip(log_probs, own, strict=True)
            ]
            chosen = [_best(entries, own), _best(entries, mixed)]
            if args.oracle:
                chosen.append(_best(entries, _sentence_bleus(entries, reference)))
                choices.append(chosen)
            print(chosen[-1], file=output)
    if args.oracle:
        _compare(choices, [reference for _, reference in pairs])


def _scored(
    translator: "Translator", args: argparse.Namespace, sources: list[str]
) -> Iterator[tuple[list[Entry], list[float]]]:
    lists = _lists(args, sources)
    remaining = iter(sources)
    while window := list(islice(lists, WINDOW_LISTS)):
        texts = [[entry.text for entry in entries] for entries in window]
        log_probs = translator.score_lists(
            islice(remaining, len(window)), texts, passes=args.passes
        )
        yield from zip(window, log_probs, strict=True)


def _lists(args: argparse.Namespace, sources: list[str]) -> Iterator[list[Entry]]:
    """A list for each source. Only a blank source may have none."""
    lists = read_lists(args.nbest, args.encoding)
    waiting = next(lists, None)
    for sentence, source in enumerate(sources):
        if waiting and waiting[0].sentence == sentence:
            yield waiting
            waiting = next(lists, None)
            continue
        require(
            not source,
            f"{args.nbest} has no id {sentence}, for line {sentence + 1} of {args.source}",
        )
        yield []
    if waiting:
        raise InputError(
            f"{args.nbest}, line {waiting[0].line}: id {waiting[0].sentence} is past the "
            f"{len(sources):,} lines of {args.source}"
        )


def _best(entries: list[Entry], scores: list[float]) -> str:
    return entries[scores.index(max(scores))].text if entries else ""


def _sentence_bleus(entries: list[Entry], reference: str) -> list[float]:
    texts = [clean(entry.text) for entry in entries]
    return [scores["bleu"] for scores in _bleu().sentence_scores(texts, [reference])]


def _compare(choices: list[list[str]], references: list[str]) -> None:
    titles = "the list's own best", "rescored", "oracle"
    for title, texts in zip(titles, zip(*choices, strict=True), strict=True):
        score = _bleu().corpus_scores([clean(text) for text in texts], [references])["bleu"]
        say(f"{title}: {score:.2f} BLEU, ignoring case")


@cache
def _bleu() -> "Bleu":
    from fairseq_delib.evaluation.sacre import Bleu

    return Bleu(lowercase=True)
