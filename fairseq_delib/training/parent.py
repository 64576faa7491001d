"""`--from DIR`: the model to fine-tune, and the settings that suit it. It is only ever read."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq.models import ARCH_MODEL_REGISTRY

from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.errors import require
from fairseq_delib.models.model import Model
from fairseq_delib.text.codec import MAX_PIECES
from fairseq_delib.training.presets import Preset, nearest_preset

MOST_BATCH_TOKENS = 3000  # New text is often short, and should still make many updates.


@dataclass(frozen=True)
class Parent:
    folder: Path
    manifest: layout.Manifest
    passes: int
    reverses: bool  # its drafts
    preset: Preset
    most_pieces: int  # on a side of a training pair

    @staticmethod
    def open(folder: Path) -> "Parent":
        manifest, weights = layout.Manifest.read(folder), folder / layout.WEIGHTS
        layout.open_codec(folder)  # This checks the other files.
        require(weights.is_file(), f"the model folder {folder} has no {layout.WEIGHTS}")
        arch, settings, _ = Checkpoint.read(weights)
        kind = ARCH_MODEL_REGISTRY.get(arch, object)
        require(issubclass(kind, Model), f"{weights} is a {arch}, which --from cannot train")

        summarizes = manifest.text.summarizes
        like = nearest_preset("transformer" in arch, settings["encoder_embed_dim"], summarizes)
        preset = replace(
            like,
            architectures=(arch, arch if kind.passes == 2 else with_second_pass(arch)),
            batch_tokens=min(like.batch_tokens, MOST_BATCH_TOKENS),
            summarizes=summarizes,
        )
        most_pieces = min(
            max(MAX_PIECES, manifest.text.longest_source if summarizes else 0),
            settings["max_source_positions"] - 1,
            settings["max_target_positions"] - 1,
            preset.batch_tokens - 1,
        )
        reverses = settings.get("draft_order") == "reversed"
        return Parent(folder, manifest, kind.passes, reverses, preset, most_pieces)

    def check(self, out: Path, passes: int) -> None:
        mine, theirs = self.folder.resolve(), out.resolve()
        require(
            not theirs.is_relative_to(mine) and not mine.is_relative_to(theirs / "work"),
            f"--from {self.folder} is never written to: choose an --out outside it",
        )
        require(passes >= self.passes, f"{self.folder} has two passes: drop --passes 1")
        require(
            self.preset.architectures[passes - 1] in ARCH_MODEL_REGISTRY,
            f"{self.preset.architectures[0]} cannot take a second pass: drop --passes 2",
        )

    def digest(self) -> str:
        """The weights have checksums of the dictionaries."""
        with (self.folder / layout.WEIGHTS).open("rb") as file:
            weights = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{weights} {self.manifest.codes_checksum}"


def with_second_pass(arch: str) -> str:
    return f"delib_{arch.removeprefix('onepass_')}"
