"""Find the languages that a user names, such as `fr`, among a file's codes, such as `fr-FR`."""

from collections.abc import Collection
from pathlib import Path

from fairseq_delib.errors import require
from fairseq_delib.text.corpus import Pair


def normal(code: str) -> str:
    return code.strip().lower().replace("_", "-")


def codes_of(language: str, present: Collection[str]) -> list[str]:
    """The codes in `present` that stand for `language`, the closest first.

    `fr` and `fr-fr` are one language, unless there is also `fr-ca`. `fr-fr,fr-ca` takes both.
    """
    if "," in language:
        found = [codes_of(each, present) for each in language.split(",")]
        return [code for codes in found for code in codes] if all(found) else []
    language = normal(language)
    bare = language.partition("-")[0]
    family = {code for code in present if code.partition("-")[0] == bare}
    if len((family | {language}) - {bare}) > 1:
        family &= {language}
    return sorted(family, key=lambda code: code != language)


def choose(
    languages: Pair, present: Collection[str], path: str | Path
) -> tuple[list[str], list[str]]:
    """The codes of the source and of the target."""
    sources, targets = (codes_of(language, present) for language in languages)
    if set(sources) & set(targets):  # as from `en` to `en-gb`
        sources, targets = sources[:1], targets[:1]
    require(
        sources and targets and sources != targets,
        f"{path} has {', '.join(sorted(present))}, so {' to '.join(languages)} is absent or "
        "ambiguous: name two of those with --languages SRC TGT, and join variants by commas",
    )
    return sources, targets
