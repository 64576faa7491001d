"""How a model that was trained with the stock commands had its text prepared."""

from collections.abc import Collection
from dataclasses import dataclass

from fairseq_delib.text.dictionary import SPECIAL_SYMBOLS, UNKNOWN
from fairseq_delib.text.stock_subwords import SentencePiece, SubwordNmt, Words

# Each kind of subwords, and the flag that names its file.
CODES_FLAGS = {"subword_nmt": "--bpe-codes", "sentencepiece": "--sentencepiece-model"}
TOKENIZERS = ("moses", "space")


@dataclass(frozen=True)
class Pipeline:
    """Tokenise, then lower-case, then cut. Names are those of fairseq-interactive's flags."""

    tokenizer: str = "none"  # "space" does nothing either, but says that the text is tokenised
    source_lang: str = "en"  # for Moses
    target_lang: str = "en"
    moses_no_dash_splits: bool = False
    moses_no_escape: bool = False
    lowercase_source: bool = False
    lowercase_target: bool = False
    bpe: str = "none"
    bpe_separator: str = "@@"
    bpe_vocabulary: bool = False  # The codes were applied with apply-bpe's --vocabulary.

    def __post_init__(self) -> None:
        if self.tokenizer not in (*TOKENIZERS, "none") or self.bpe not in (*CODES_FLAGS, "none"):
            raise ValueError(f"{self.tokenizer} with {self.bpe} is not a known pipeline")


class Side:
    """The source's or the target's way between text and the symbols of its dictionary."""

    def __init__(
        self, pipeline: Pipeline, name: str, codes: bytes, vocabulary: Collection[str]
    ) -> None:
        self.pipeline, self.name = pipeline, name
        self.vocabulary = frozenset(vocabulary).difference(SPECIAL_SYMBOLS)
        self.language = getattr(pipeline, f"{name}_lang")
        self.lowercases = getattr(pipeline, f"lowercase_{name}")
        self.subwords = Words()
        if pipeline.bpe == "subword_nmt":
            allowed = self.vocabulary if pipeline.bpe_vocabulary else None
            self.subwords = SubwordNmt(codes, pipeline.bpe_separator, allowed)
        elif pipeline.bpe == "sentencepiece":
            self.subwords = SentencePiece(codes)
        self.uses_moses = pipeline.tokenizer == "moses"
        if self.uses_moses:
            from sacremoses import MosesDetokenizer, MosesTokenizer

            self._splitter = MosesTokenizer(self.language)
            self._joiner = MosesDetokenizer(self.language)

    def tokenise(self, text: str) -> str:
        if self.uses_moses:
            text = self._splitter.tokenize(
                text,
                aggressive_dash_splits=not self.pipeline.moses_no_dash_splits,
                escape=not self.pipeline.moses_no_escape,
                return_str=True,
            )
        return text.lower() if self.lowercases else text

    def detokenise(self, text: str) -> str:
        return self._joiner.detokenize(text.split()) if self.uses_moses else text

    def cut(self, text: str) -> list[str]:
        """Also the pieces that the dictionary lacks."""
        return self.subwords.cut(self.tokenise(text))

    def pieces(self, text: str) -> list[str]:
        """What the model reads. A literal `</s>` is an unknown word, not the end of the text."""
        return [piece if piece in self.vocabulary else UNKNOWN for piece in self.cut(text)]
