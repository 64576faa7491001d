"""`work/text`: a model folder without weights, and the text to train and validate on."""

import random
from dataclasses import replace
from pathlib import Path

from fairseq_delib import folder as layout
from fairseq_delib.errors import require
from fairseq_delib.tasks.outputs import DRAFTS, REFERENCES, SOURCES
from fairseq_delib.text.codec import MAX_PIECES, TextSettings
from fairseq_delib.text.corpus import Example
from fairseq_delib.text.dictionary import read_counts
from fairseq_delib.text.files import replacing, write_text
from fairseq_delib.training.commands import say
from fairseq_delib.training.parent import Parent
from fairseq_delib.training.prepare import Prepared, Writer, prepare
from fairseq_delib.training.presets import Preset

MOST_UNKNOWN_SHARE = 0.25  # of one side's subwords; beyond it, the text is in another language


def for_new_model(
    train: list[Example], valid: list[Example], preset: Preset, folder: Path
) -> Prepared:
    say(f"Learning subwords from {len(train):,} pairs.")
    text = prepare(train, valid, preset.merges, folder, preset.summarizes)
    settings = TextSettings(text.usual_source, text.longest_source, preset.summarizes)
    decoding = layout.Decoding(max_len_a=text.max_len_a, max_len_b=text.max_len_b)
    layout.Manifest(settings, decoding, layout.codes_checksum(folder, settings)).write(folder)
    _write_raw(valid, folder)
    _say_what_was_long(text, preset.summarizes, MAX_PIECES)
    return text


def for_fine_tuning(
    train: list[Example], valid: list[Example], parent: Parent, folder: Path
) -> Prepared:
    say(f"Cutting {len(train):,} pairs into the subwords of {parent.folder}.")
    folder.mkdir(parents=True, exist_ok=True)
    copy_settings(parent.folder, folder)
    old, codec, generator = parent.manifest, layout.open_codec(folder), random.Random(1)
    writer = Writer(folder, old.text.summarizes, parent.most_pieces)
    writer.write_train(codec.training_pair(pair, generator) for pair in train)
    writer.write_valid(codec.training_pair(pair, generator, practise=False) for pair in valid)
    for side, name, counts in zip(layout.SIDES, layout.DICTIONARIES, writer.counts, strict=True):
        unknown = sum(counts[piece] for piece in counts.keys() - read_counts(folder / name).keys())
        share = unknown / max(counts.total(), 1)
        finding = f"{parent.folder} does not know {unknown:,} {side} subwords ({share:.1%})"
        require(share <= MOST_UNKNOWN_SHARE, f"{finding}: check the languages, or drop --from")
        if unknown:
            say(f"{finding}. It trains on them as <unk>.")

    text = writer.summary()
    settings = _widened(old.text, text, "usual_source", "longest_source")
    decoding = _widened(old.decoding, text, "max_len_a", "max_len_b")
    replace(old, text=settings, decoding=decoding).write(folder)
    _write_raw(valid, folder)
    _say_what_was_long(text, settings.summarizes, writer.limit)
    return text


def binarising(folder: Path, language: str, destination: Path) -> list[object]:
    """The flags of fairseq-preprocess for the sources, and for their targets or drafts."""
    source, target = (folder / name for name in layout.DICTIONARIES)
    flags: list[object] = ["-s", layout.SOURCE, "-t", language, "--destdir", destination]
    flags += ["--trainpref", folder / "train", "--validpref", folder / "valid"]
    return [*flags, "--srcdict", source, "--tgtdict", target]


def copy_settings(folder: Path, destination: Path, keeps_drafts: bool = False) -> None:
    """All of a model folder but its weights. The manifest is last, as it marks a whole folder."""
    manifest = layout.Manifest.read(folder)
    for name in layout.text_files(manifest.text):
        with replacing(destination / name) as partial:
            partial.write_bytes((folder / name).read_bytes())
    replace(manifest, keeps_drafts=keeps_drafts).write(destination)


def _widened(old: layout.Settings, text: Prepared, *limits: str) -> layout.Settings:
    """A fine-tuned model has seen the lengths of both texts."""
    return replace(old, **{name: max(getattr(old, name), getattr(text, name)) for name in limits})


def _write_raw(valid: list[Example], folder: Path) -> None:
    for side, suffix in enumerate((SOURCES, REFERENCES, DRAFTS)[: len(valid[0])]):
        write_text(folder / f"valid.{suffix}", "".join(f"{pair[side]}\n" for pair in valid))


def _say_what_was_long(text: Prepared, summarizes: bool, limit: int) -> None:
    if summarizes and text.longest_source == limit:
        say(f"Longer sources were cut to their first {limit} subwords.")
    if text.too_long:
        say(f"Left out {text.too_long:,}: over {limit} subwords on a side.")
