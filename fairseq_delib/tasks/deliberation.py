"""`--task deliberation`: fairseq's translation task with our losses, update and search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq import utils
from fairseq.criterions import FairseqCriterion
from fairseq.data import data_utils
from fairseq.dataclass import ChoiceEnum
from fairseq.models import BaseFairseqModel
from fairseq.optim import FairseqOptimizer
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task

from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, teaches_first_pass
from fairseq_delib.criterions.one_pass import Result, blockwise
from fairseq_delib.errors import require
from fairseq_delib.models.model import DeliberationModel, Model
from fairseq_delib.ops.allocator import reuse_freed_memory
from fairseq_delib.ops.precision import PRECISIONS, training_precision
from fairseq_delib.optim.fused_adam import can_fuse, fused_adam_step
from fairseq_delib.optim.muon import FairseqMuon, mark_matrices
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.reference_scorer import ReferenceScorer
from fairseq_delib.search.settings import SearchSettings
from fairseq_delib.search.stock import StockSearchGenerator
from fairseq_delib.tasks.given_drafts import DraftedPairs
from fairseq_delib.tasks.scored import ScoredConfig, ScoredTask

Precision: Any = ChoiceEnum(list(PRECISIONS))

DRAFT_OPTIONS = ("draft_beam", "draft_weight", "passes")
# Generation options that only fairseq's own search has. Each is off when it is 0, -1 or unset.
STOCK_SEARCH_OPTIONS = (
    "constraints",
    "diverse_beam_groups",
    "diversity_rate",
    "lm_path",
    "match_source_len",
    "no_repeat_ngram_size",
    "prefix_size",
    "sampling",
    "sampling_topk",
    "sampling_topp",
)


@dataclass
class DeliberationConfig(ScoredConfig):
    draft_beam: int = field(default=2, metadata={"help": "beam of the passes before the last"})
    draft_weight: Optional[float] = field(  # noqa: UP045
        default=None,
        metadata={"help": "weight of the first pass's advice (default: by --draft-order)"},
    )
    draft_lang: Optional[str] = field(  # noqa: UP045
        default=None, metadata={"help": "read drafts from SPLIT.SOURCE-LANG.LANG, and make none"}
    )
    passes: Optional[int] = field(  # noqa: UP045 (fairseq cannot read `int | None`)
        default=None, metadata={"help": "passes to decode with (default: all of the model's)"}
    )
    no_compile: bool = field(
        default=False, metadata={"help": "on a CPU, decode in plain torch, not in ONNX Runtime"}
    )
    precision: Precision = field(
        default="auto",
        metadata={"help": "of matrix products: bf16 is for training, and int8 for decoding"},
    )


@register_task("deliberation", dataclass=DeliberationConfig)
class DeliberationTask(ScoredTask):
    cfg: DeliberationConfig
    runs_two_passes = True
    model: BaseFairseqModel  # the last one built, which the criterion must fit

    @classmethod
    def setup_task(cls, cfg: DeliberationConfig, **kwargs: Any) -> "DeliberationTask":
        require(not cfg.left_pad_target, "--left-pad-target is not supported")
        require(not cfg.num_batch_buckets, "--num-batch-buckets is not supported")
        folder = utils.split_paths(cfg.data)[0]
        require(os.path.isdir(folder), f"{folder} is not a folder: make it with fairseq-preprocess")
        require(
            (cfg.source_lang and cfg.target_lang) or all(data_utils.infer_language_pair(folder)),
            f"{folder} holds no binarised text to name the languages: give -s and -t",
        )
        reuse_freed_memory()
        return super().setup_task(cfg, **kwargs)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> BaseFairseqModel:
        self.model = super().build_model(cfg, from_checkpoint)
        mark_matrices(self.model, (len(self.src_dict), len(self.tgt_dict)))
        return self.model

    def load_dataset(self, split: str, *args: Any, **kwargs: Any) -> None:
        super().load_dataset(split, *args, **kwargs)
        if language := self.cfg.draft_lang:
            folder, *shards = utils.split_paths(self.cfg.data)
            require(not shards, "--draft-lang needs all the data in one folder")
            prefix = Path(folder, f"{split}.{self.cfg.source_lang}-{language}.{language}")
            self.datasets[split] = DraftedPairs(self.datasets[split], prefix)

    def build_dataset_for_inference(self, *args: Any, **kwargs: Any) -> Any:
        require(not self.cfg.draft_lang, "--draft-lang needs binarised text: use fairseq-generate")
        return super().build_dataset_for_inference(*args, **kwargs)

    def build_criterion(self, cfg: Any) -> FairseqCriterion:
        criterion = super().build_criterion(cfg)
        if isinstance(self.model, DeliberationModel):
            require(
                isinstance(criterion, DeliberationLowerBound),
                "a two-pass model trains with --criterion deliberation_lower_bound",
            )
            require(
                teaches_first_pass(criterion.cfg)
                or self.model.inherits_draft_order
                or not self.model.first_pass.reverses,
                "--draft-order reversed is learnt from the first pass's own likelihood, which "
                "--estimator paper and --first-pass-weight 0 leave out",
            )
            self._require_drafts(self.model.config.polishes)
            return criterion
        require(
            not isinstance(criterion, DeliberationLowerBound),
            "--criterion deliberation_lower_bound needs a two-pass --arch, such as delib_rnnsearch",
        )
        require(not self.cfg.draft_lang, "--draft-lang needs a two-pass --arch")
        return blockwise(criterion) if isinstance(self.model, Model) else criterion

    def _require_drafts(self, needed: bool) -> None:
        require(
            self.cfg.draft_lang or not needed,
            "this model polishes another system's output, so its second pass needs binarised "
            "drafts and --draft-lang",
        )

    def train_step(
        self,
        sample: dict[str, Any],
        model: BaseFairseqModel,
        criterion: FairseqCriterion,
        optimizer: FairseqOptimizer,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Result:
        # Not through the stock method, whose disabled autocast would cancel ours.
        require(self.cfg.precision != "int8", "--precision int8 is for decoding, not training")
        if not model.training:
            model.train()
        model.set_num_updates(update_num)
        device = sample["target"].device
        precision = training_precision(str(self.cfg.precision), device)
        with torch.autocast("cuda") if isinstance(optimizer, AMPOptimizer) else precision:
            loss, sample_size, log = criterion(model, sample)
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, sample_size, log

    def optimizer_step(
        self, optimizer: FairseqOptimizer, model: BaseFairseqModel, update_num: int
    ) -> None:
        if can_fuse(optimizer):
            fused_adam_step(optimizer.optimizer)
        elif isinstance(optimizer, FairseqMuon):  # Most of its work is matrix products.
            with training_precision(str(self.cfg.precision), next(model.parameters()).device):
                optimizer.step()
        else:
            optimizer.step()

    def build_generator(self, models: Sequence[Any], args: Any, **stock_options: Any) -> Any:
        """`args` is fairseq's generation config, or the sparse `--eval-bleu-args`."""
        self.offer_references()
        stock = partial(super().build_generator, args=args, **stock_options)
        if not all(isinstance(model, Model) for model in models):
            require(
                not any(isinstance(model, DeliberationModel) for model in models),
                "a two-pass model cannot be in an ensemble with a stock fairseq model",
            )
            return stock(models)

        def chosen(name: str, default: Any = None) -> Any:
            value = getattr(args, name, None)
            return default if value is None else value

        require(
            not chosen("retain_dropout"), "--retain-dropout is not supported with this architecture"
        )
        settings = SearchSettings(
            **{f.name: chosen(f.name, f.default) for f in fields(SearchSettings)}
        )
        drafting = {name: chosen(name, getattr(self.cfg, name)) for name in DRAFT_OPTIONS}
        rare = any(chosen(name, 0) not in (0, -1) for name in STOCK_SEARCH_OPTIONS)
        if chosen("score_reference"):
            generator: Generator = ReferenceScorer(models, settings, **drafting)
        elif rare or stock_options.get("prefix_allowed_tokens_fn"):
            generator = StockSearchGenerator(models, settings, **drafting)
            generator.build = stock
        else:
            generator = Generator(models, settings, **drafting)
        self._require_drafts(generator.needs_drafts)
        if chosen("print_alignment") or chosen("replace_unk"):
            generator.alignment = str(chosen("print_alignment", "hard"))
        int8 = self.cfg.precision == "int8"
        require(
            not int8 or not (self.cfg.no_compile or isinstance(generator, StockSearchGenerator)),
            "--precision int8 needs the compiled step, which these flags turn off",
        )
        # That flag is fairseq's mark of a model that will not be trained again.
        if all(model._is_generation_fast for model in models) and not self.cfg.no_compile:
            generator.compile(int8)
        return generator
