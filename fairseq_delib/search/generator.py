"""Decoding: draft with the first pass, then search again with the second."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_delib.errors import InputError, require
from fairseq_delib.models.model import Model
from fairseq_delib.ops.cores import Item, Result, one_a_core
from fairseq_delib.search.advice import Advice
from fairseq_delib.search.alignment import attention, printed
from fairseq_delib.search.beam import beam_search
from fairseq_delib.search.compiled import compile_passes, compiled, open_pass
from fairseq_delib.search.ensemble import text_log_probs
from fairseq_delib.search.hypotheses import Hypotheses
from fairseq_delib.search.results import Results, as_results
from fairseq_delib.search.settings import SearchSettings, Symbols
from fairseq_delib.search.step import Reader

# A row for each sentence: `source`, and any of `target`, `drafts`, `id` and fairseq's constraints.
Batch = dict[str, Tensor]

# The first pass's say in the second's words, unless one is given. See docs/results.md.
DRAFT_WEIGHTS = {"forward": 0.0, "reversed": 0.4}


@dataclass(frozen=True)
class LastPass:
    """A batch for which every pass but the last has run."""

    readers: list[Reader]
    limits: Tensor  # (B,)
    drafts: Hypotheses | None = None  # in reading order

    def log_probs(self, target: Tensor) -> Tensor:
        """Each word's log-probability in `target` (B, T), and 0 on padding."""
        return text_log_probs(self.readers, target)


class Generator:
    """Runs the passes of a model, or of an ensemble whose members draft together.

    It keeps no state between calls, so threads may share it.
    """

    alignment: str | None = None  # "hard" or "soft", for fairseq's commands

    def __init__(
        self,
        models: Sequence[Model],
        settings: SearchSettings,
        draft_beam: int,
        passes: int | None = None,
        draft_weight: float | None = None,
    ) -> None:
        order, *others = {model.config.draft_order for model in models}
        require(not others, "the ensemble's first passes write in different orders: leave some out")
        available = {model.passes for model in models}
        require(
            passes is not None or len(available) == 1,
            "the ensemble mixes one-pass and two-pass models: add --passes 1, or leave some out",
        )
        self.passes = min(available) if passes is None else passes
        require(
            1 <= self.passes <= min(available),
            f"--passes {self.passes} is not possible: the model has {min(available)}",
        )
        self.needs_drafts, *rest = {self.passes > 1 and model.config.polishes for model in models}
        require(not rest, "only some of the ensemble polish given drafts: leave some out")
        require(draft_beam >= 1, f"--draft-beam must be at least 1, not {draft_beam}")
        self.draft_weight = DRAFT_WEIGHTS[order] if draft_weight is None else draft_weight
        require(0 <= self.draft_weight <= 1, f"--draft-weight {draft_weight} is not from 0 to 1")
        self.models, self.settings = list(models), settings
        self.draft_settings = replace(settings, beam=draft_beam)
        self.symbols = Symbols.of(models[0].first_pass.dictionary)
        self.eos = self.symbols.eos  # fairseq's commands read this

    def compile(self, int8: bool = False) -> None:
        """For models whose weights will not change again."""
        for model in self.models:
            compile_passes(model, self.passes, int8)

    def map(self, function: Callable[[Item], Result], batches: Iterable[Item]) -> list[Result]:
        """Run `function` on each batch: on all cores at once if the steps are compiled."""
        run = torch.inference_mode()(function)
        return one_a_core(run, batches) if self._is_compiled else list(map(run, batches))

    @property
    def _is_compiled(self) -> bool:
        return all(compiled(model.first_pass) for model in self.models)

    def draft(self, source: Tensor, given: Tensor | None = None) -> LastPass:
        """Encode `source` (B, S), and run the passes before the last, unless drafts are `given`."""
        positions = min(model.max_decoder_positions() for model in self.models)
        limits = self.settings.length_limits(source.ne(self.symbols.pad).sum(dim=1), positions)
        readers = [open_pass(model, source) for model in self.models]
        if self.passes == 1:
            return LastPass(readers, limits)
        if given is None:
            drafts = beam_search(
                readers,
                self.symbols,
                self.draft_settings,
                limits,
                keeps_offers=self.draft_weight > 0,
            ).turned(readers[0].decoder)
        else:
            for model in self.models:
                given = model.first_pass.shortened(given)
            drafts = Hypotheses.given(given, torch.zeros_like(given).float(), self.symbols.pad)
        best = readers[0].decoder.turned(drafts.best().to(source.device))
        second = [
            open_pass(model, best, reader)
            for model, reader in zip(self.models, readers, strict=True)
        ]
        return LastPass(second, limits, drafts)

    def search(self, last: LastPass) -> Hypotheses:
        advice = None
        if last.drafts and last.drafts.offers:
            advice = Advice(last.drafts, self.models[0].first_pass, self.draft_weight)
        found = beam_search(last.readers, self.symbols, self.settings, last.limits, advice=advice)
        return found.turned(last.readers[0].decoder)

    def finish(self, last: LastPass, batch: Batch) -> Results:
        """Run the last pass for one of fairseq's commands."""
        return as_results(self.search(last))

    def generate(self, models: object, sample: dict[str, Any], **constraints: Any) -> Results:
        """fairseq's entry point."""
        source = sample["net_input"]["src_tokens"]
        count = min(torch.get_num_threads(), len(source)) if self._is_compiled else 1
        batch = {
            "source": source,
            "target": sample.get("target"),
            "drafts": sample.get("drafts"),
            "id": sample.get("id"),
            **constraints,
        }
        # Dealt like cards, so that each core gets sentences of every length.
        parts = [
            {name: rows[start::count] for name, rows in batch.items() if rows is not None}
            for start in range(count)
        ]
        results: Results = [[]] * len(source)
        for start, found in enumerate(self.map(self._generate, parts)):
            results[start::count] = found
        return results

    def _generate(self, batch: Batch) -> Results:
        """`history` is the text of each pass, for --retain-iter-history."""
        last = self.draft(batch["source"], batch.get("drafts"))
        results = self.finish(last, batch)
        drafts = as_results(last.drafts, 1) if last.drafts else [[]] * len(results)
        for hypotheses, draft in zip(results, drafts, strict=True):
            for hypothesis in hypotheses:
                hypothesis["history"] = [*draft, {"tokens": hypothesis["tokens"]}]
                hypothesis["steps"] = self.passes
        if self.alignment:
            self._align(self.alignment, batch["source"], last, results)
        return results

    def _align(self, kind: str, source: Tensor, last: LastPass, results: Results) -> None:
        hypotheses = [hypothesis for found in results for hypothesis in found]
        owners = torch.tensor([row for row, found in enumerate(results) for _ in found])
        readers = [reader.select(owners.to(source.device)) for reader in last.readers]
        source, pad = source[owners], self.symbols.pad
        output = pad_sequence([x["tokens"] for x in hypotheses], True, pad).to(source.device)
        weights = attention(self.models, readers, source, output).over_source
        if weights is None:
            raise InputError("this architecture has no attention over words, so it cannot align")
        lengths = source.ne(pad).sum(dim=1).tolist()
        for hypothesis, rows, length in zip(hypotheses, weights, lengths, strict=True):
            hypothesis["alignment"] = printed(rows[: len(hypothesis["tokens"]), :length], kind)
