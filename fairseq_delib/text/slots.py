"""Text that must come through unchanged: the model sees a slot, and writes it in the output.

That covers URLs, e-mail addresses, placeholders, tags, long numbers, and words with characters
that training never saw.
"""

import random
from collections.abc import Callable, Iterator, Sequence

import regex

SLOTS = [chr(code) for code in range(0xFDE0, 0xFDE8)]  # noncharacters, which `clean` removes
MASK = SLOTS[0]

# Of training pairs, the share in which a word common to both sides becomes a slot. Without these,
# a corpus with no markup would not teach the model to carry slots over.
PRACTICE_SHARE = 0.15

_LITERAL = r"""
    \b(?:https?://|ftp://|www\.)[^\s<>"\p{Han}，。]*[^\s<>"\p{Han}，。.,;:!?)\]'’”»]
  | \b[A-Za-z0-9_.+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+
  | (?<!\d)%(?:\d\$|\(\w{1,40}\))?[-+\#0]?\d{0,2}(?:\.\d)?l{0,2}[sdifuxXeg@](?![A-Za-z])
  | \$?\{\{?[\w.:!]{0,40}\}\}?
  | </?[A-Za-z][\w:-]{0,40}(?:\s[^<>=]{1,40}=[^<>]{1,500})?\s?/?>
  | &(?!apos;|quot;)(?:[a-z]{2,8}|\#\d{1,7});  # In Moses-escaped text, those two are punctuation.
  | \d{5,}
"""
_SPACELESS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[\w--[{_SPACELESS}]]+"
_FLAGS = regex.VERBOSE | regex.VERSION1
_LITERALS = regex.compile(_LITERAL, _FLAGS)
_UNITS = regex.compile(rf"(?P<literal>{_LITERAL}) | {_WORD} | \X", _FLAGS)
_NAMES = regex.compile(_WORD, _FLAGS)
_SLOT = regex.compile(f"[{''.join(SLOTS)}]")


def find_literals(text: str, is_known: Callable[[str], bool]) -> list[tuple[int, int]]:
    """Where the text to copy lies. `is_known` says whether the model can spell a string."""
    if is_known(text):
        matches = list(_LITERALS.finditer(text))
    else:
        matches = [m for m in _UNITS.finditer(text) if m["literal"] or not is_known(m[0])]
    spans: list[tuple[int, int]] = []
    for match in matches:
        start = spans.pop()[0] if spans and spans[-1][1] == match.start() else match.start()
        spans.append((start, match.end()))
    return spans


def mask(text: str, is_known: Callable[[str], bool]) -> tuple[str, list[str]]:
    """`text` with a `MASK` for each literal, so that it can be cut anywhere, and the literals."""
    spans = find_literals(text, is_known)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    between = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return MASK.join(between), [text[start:end] for start, end in spans]


def unmask(masked: str, literals: Sequence[str]) -> str:
    first, *rest = masked.split(MASK)
    return first + "".join(literal + after for literal, after in zip(literals, rest, strict=True))


def assign(masked: str, literals: Iterator[str]) -> tuple[str, dict[str, str]]:
    """`masked` with slots, and what each stands for. Literals beyond the last slot stay as text."""
    text, *rest = masked.split(MASK)
    hidden: dict[str, str] = {}
    for index, after in enumerate(rest):
        literal = next(literals)
        if index < len(SLOTS):
            hidden[SLOTS[index]] = literal
        text += (SLOTS[index] if index < len(SLOTS) else literal) + after
    return text, hidden


def restore(output: str, hidden: dict[str, str], keep_all: bool) -> str:
    """Fill each slot once. With `keep_all`, a literal that the model left out goes at the end."""
    unused = dict(hidden)
    output = _SLOT.sub(lambda match: unused.pop(match[0], ""), output)
    return " ".join(filter(None, [*output.split(" "), *(unused.values() if keep_all else ())]))


def hide(text: str, hidden: dict[str, str]) -> str:
    """The inverse of `restore`. One literal may be a part of another, or of a longer number."""
    for slot, literal in sorted(hidden.items(), key=lambda item: -len(item[1])):
        edge = r"(?:(?<!\d)|(?!\d))"
        text = regex.sub(edge + regex.escape(literal) + edge, slot, text, count=1)
    return text


def hide_in_pair(
    texts: Sequence[str], generator: random.Random, practise: bool = True
) -> tuple[str, ...]:
    """A source, its target and any draft, with slots for the literals that the first two share."""
    source, target, *drafts = texts
    kinds = [_LITERALS, _NAMES] if practise and generator.random() < PRACTICE_SHARE else [_LITERALS]
    free = generator.sample(SLOTS, len(SLOTS))
    for kind in kinds:
        shared = [text for text in kind.findall(source) if text in target]
        if kind is _NAMES:  # Short words are often the same in two languages by chance.
            shared = [word for word in shared if len(word) > 3 or not word.islower()]
        for text in shared:
            left, right = (_cut_at(text, kind, side) for side in (source, target))
            if free and left and right:
                slot = free.pop()
                source, target = slot.join(left), slot.join(right)
                # Not by `hide`, which would also find a name inside a longer word.
                drafts = [slot.join(_cut_at(text, kind, draft) or [draft]) for draft in drafts]
    return source, target, *drafts


def _cut_at(text: str, kind: regex.Pattern[str], line: str) -> tuple[str, str] | None:
    """What comes before and after the first whole `text` of this kind in `line`."""
    spans = (match.span() for match in kind.finditer(line) if match[0] == text)
    return next(((line[:start], line[end:]) for start, end in spans), None)
