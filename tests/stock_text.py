"""Text prepared as fairseq's users prepare it, by the libraries themselves."""

import io
import random
from contextlib import redirect_stderr

import sentencepiece
from sacremoses import MosesTokenizer
from subword_nmt import apply_bpe, learn_bpe

ENGLISH = (
    "the cat's well-known dog sees Anna, \"red\" tea & summer river, snow doesn't run 12".split()
)
FRENCH = "le chat d'été bien-aimé chien voit Anne, \"rouge\" thé & l'eau rivière, neige 12".split()


def sentences(words, count, seed=0):
    rng = random.Random(seed)
    lines = (" ".join(rng.sample(words, rng.randint(2, 6))).rstrip(",") for _ in range(count))
    return [f"{line[0].upper()}{line[1:]}." for line in lines]


def moses(lines, language, **options):
    tokenizer = MosesTokenizer(language)
    return [tokenizer.tokenize(line, return_str=True, **options) for line in lines]


def learn_codes(lines, path, merges=25):
    with path.open("w", encoding="utf-8") as file, redirect_stderr(io.StringIO()):
        learn_bpe.learn_bpe(lines, file, merges)
    return path


def apply_codes(lines, path, vocabulary=None):
    codes = apply_bpe.BPE(io.StringIO(path.read_text(encoding="utf-8")), vocab=vocabulary)
    return [codes.process_line(line) for line in lines]


def learn_model(lines, path, size=60, **options):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=file,
            vocab_size=size,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    return path


def apply_model(lines, path):
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return [" ".join(model.encode(line, out_type=str)) for line in lines]
