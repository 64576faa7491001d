"""fairseq's translation task, with every pass scored against the real references."""

import json
import logging
from argparse import Namespace
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Optional

from fairseq import utils
from fairseq.data import Dictionary, data_utils, encoders
from fairseq.dataclass import ChoiceEnum
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from omegaconf import II

from fairseq_delib.compat.moses_escapes import unescape
from fairseq_delib.criterions.one_pass import Result
from fairseq_delib.criterions.options import option
from fairseq_delib.errors import require
from fairseq_delib.evaluation import TOKENISERS
from fairseq_delib.evaluation.metric import Metric
from fairseq_delib.evaluation.rouge import Rouge
from fairseq_delib.evaluation.sacre import Bleu
from fairseq_delib.tasks.outputs import DRAFTS, REFERENCES, SOURCES, FolderText, each_pass
from fairseq_delib.tasks.pass_scores import SCORE_KEYS, PassScores
from fairseq_delib.tasks.real_scorer import RealReferences
from fairseq_delib.tasks.references import Targets
from fairseq_delib.text.files import clean

logger = logging.getLogger(__name__)

OptionalText = Optional[str]  # noqa: UP045 (fairseq cannot read `str | None`)
Tokeniser: Any = ChoiceEnum(TOKENISERS)


@dataclass
class ScoredConfig(TranslationConfig):
    references: OptionalText = option(None, "plain text to score against; {split} is the set")
    eval_bleu_tokenize: Tokeniser = option("13a", "sacreBLEU's tokeniser for --eval-bleu")
    eval_rouge: bool = option(False, "validate with ROUGE, decoding as for --eval-bleu")
    eval_rouge_stem: bool = option(False, "stem English words for --eval-rouge")
    eval_folder: OptionalText = option(
        None, "validate on this model folder's valid.source and valid.reference, with its settings"
    )
    post_process: OptionalText = II("common_eval.post_process")
    best_checkpoint_metric: str = II("checkpoint.best_checkpoint_metric")
    maximize_best_checkpoint_metric: bool = II("checkpoint.maximize_best_checkpoint_metric")


class ScoredTask(TranslationTask):
    """Its steps call `FairseqTask`'s, to pass over the stock BLEU of rebuilt references."""

    cfg: ScoredConfig

    def __init__(self, cfg: ScoredConfig, source: Dictionary, target: Dictionary) -> None:
        super().__init__(cfg, source, target)
        self.scores: PassScores | None = None
        self.folder_text: FolderText | None = None
        self.tokenizer: Any = None
        self.bpe: Any = None
        self.split: str | None = None  # the set that is being read, which a batch does not name
        self.references, self.raw = cache(self._references), cache(self._raw)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> BaseFairseqModel:
        model = FairseqTask.build_model(self, cfg, from_checkpoint)
        if metrics := self._metrics():
            search = json.loads(self.cfg.eval_bleu_args)
            if folder := self.cfg.eval_folder:
                self.folder_text = FolderText(Path(folder), self.src_dict, self.tgt_dict)
                search = self.folder_text.search | search
            # fairseq would detokenise any language by the rules for English.
            options = {"source_lang": self.cfg.source_lang, "target_lang": self.cfg.target_lang}
            options |= json.loads(self.cfg.eval_bleu_detok_args)
            self.build_tokenizer(Namespace(tokenizer=self.cfg.eval_bleu_detok, **options))
            self.sequence_generator = self.build_generator([model], Namespace(**search))
            self.scores = PassScores(metrics, getattr(self.sequence_generator, "passes", 1))
        return model

    def _metrics(self) -> dict[str, Metric]:
        cfg, metrics = self.cfg, dict[str, Metric]()
        if cfg.eval_bleu:
            tokeniser = "none" if cfg.eval_tokenized_bleu else str(cfg.eval_bleu_tokenize)
            metrics["bleu"] = Bleu(tokeniser)
        if cfg.eval_rouge:
            metrics["rouge"] = Rouge(cfg.eval_rouge_stem)
        return metrics

    def build_tokenizer(self, args: Any) -> Any:
        self.tokenizer = encoders.build_tokenizer(args)
        return self.tokenizer

    def build_bpe(self, args: Any) -> Any:
        self.bpe = encoders.build_bpe(args)
        return self.bpe

    def load_dataset(self, split: str, *args: Any, **kwargs: Any) -> None:
        super().load_dataset(split, *args, **kwargs)
        require(len(self.datasets[split]), f"the {split} set in {self.cfg.data} is empty")
        if self.scores and split != self.cfg.train_subset:
            self.references(split)  # A refusal should not wait for the first validation.

    def begin_epoch(self, epoch: int, model: BaseFairseqModel) -> None:
        name, logged = self.cfg.best_checkpoint_metric, self.scores.keys if self.scores else []
        maximizes = self.cfg.maximize_best_checkpoint_metric
        flag = "--maximize-best-checkpoint-metric"
        if name in SCORE_KEYS:
            needs = "--eval-bleu" if "bleu" in name else "--eval-rouge"
            needs += " and two passes" if name.startswith("first_") else ""
            require(name in logged, f"--best-checkpoint-metric {name} needs {needs}")
            require(maximizes, f"the lowest {name} would be kept as the best: add {flag}")
        elif name.endswith(("loss", "ppl")):
            require(not maximizes, f"the highest {name} would be kept as the best: drop {flag}")

    def get_batch_iterator(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        self.split = next((name for name, each in self.datasets.items() if each is dataset), None)
        return super().get_batch_iterator(dataset, *args, **kwargs)

    def valid_step(self, sample: dict[str, Any], model: Any, criterion: Any) -> Result:
        loss, sample_size, log = FairseqTask.valid_step(self, sample, model, criterion)
        if self.scores:
            ids = sample["id"].tolist()
            references = [self.references(self.split)[index] for index in ids]
            outputs = [[*map(clean, texts)] for texts in self._outputs(sample, ids)]
            if not self.folder_text:  # The text may be in Moses's escapes, which 13a would split.
                references, *outputs = ([*map(unescape, x)] for x in (references, *outputs))
            if self.cfg.eval_bleu_print_samples:
                logger.info("example hypothesis: %s", outputs[-1][0])
                logger.info("example reference: %s", references[0])
            log |= self.scores.count(outputs, references)
        return loss, sample_size, log

    def _outputs(self, sample: dict[str, Any], ids: list[int]) -> list[list[str]]:
        generator = self.sequence_generator
        if self.folder_text:
            lines = [self.raw(self.split, SOURCES)[index] for index in ids]
            drafts = [self.raw(self.split, DRAFTS)[x] for x in ids] if "drafts" in sample else None
            return self.folder_text.translate(generator, lines, drafts, sample["target"].device)
        return [
            [self._as_text(self.tgt_dict.string(tokens)) for tokens in found]
            for found in each_pass(generator, sample)
        ]

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        FairseqTask.reduce_metrics(self, logging_outputs, criterion)
        if self.scores and logging_outputs:
            self.scores.log(logging_outputs)

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        """A checkpoint carries the scores of the validation before it, in `task_state`."""
        if self.scores:
            self.state.merge_state_dict({"scores": {key: stats[key] for key in self.scores.keys}})

    def offer_references(self) -> None:
        """To the scorer that fairseq-generate is about to build."""
        if self.split and self.datasets[self.split].tgt is not None:
            read = partial(self.references, self.split)
            self.tgt_dict.real_references = RealReferences(read, bool(self.cfg.references))
        elif self.split:
            require(not self.cfg.references, "--references needs a set binarised with its targets")

    def inference_step(self, generator: Any, models: Any, sample: Any, **options: Any) -> Any:
        if real := getattr(self.tgt_dict, "real_references", None):
            real.waiting = iter(sample["id"].tolist())
        return super().inference_step(generator, models, sample, **options)

    def _references(self, split: str) -> list[str]:
        targets = Targets(split, self.datasets[split], self._as_text)
        if self.cfg.references:
            return targets.given(self.cfg.references)
        if self.folder_text:
            return self._raw(split, REFERENCES)
        return targets.own(Path(utils.split_paths(self.cfg.data)[0]))

    def _raw(self, split: str, suffix: str) -> list[str]:
        text = self.folder_text
        return text.lines(split, suffix, len(self.datasets[split])) if text else []

    def _as_text(self, pieces: str) -> str:
        """Undo subwords and tokenising, by the flags of validation or of fairseq-generate."""
        if self.folder_text:
            return self.folder_text.codec.spelled(pieces.split())
        marks = self.cfg.eval_bleu_remove_bpe if self.scores else self.cfg.post_process
        text: str = data_utils.post_process(pieces, marks)
        for step in filter(None, (self.bpe, self.tokenizer)):
            text = step.decode(text)
        return text
