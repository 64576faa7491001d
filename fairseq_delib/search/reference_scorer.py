"""`--score-reference`, for which the last pass reads a text in place of searching for one."""

from fairseq_delib.errors import require
from fairseq_delib.search.compiled import compile_passes
from fairseq_delib.search.generator import Batch, Generator, LastPass
from fairseq_delib.search.hypotheses import Hypotheses
from fairseq_delib.search.results import Results, as_results


class ReferenceScorer(Generator):
    """The last pass's score of the reference, given the model's own draft."""

    def compile(self, int8: bool = False) -> None:
        """Only the drafts are made step by step."""
        for model in self.models:
            compile_passes(model, self.passes - 1, int8)

    def finish(self, last: LastPass, batch: Batch) -> Results:
        require("target" in batch, "--score-reference needs references, and this input has none")
        target = batch["target"]
        return as_results(Hypotheses.given(target, last.log_probs(target), self.symbols.pad))
