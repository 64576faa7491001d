"""Work out each part of the report, and fill the template with them."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from fairseq_delib.evaluation.metric import Metric
from fairseq_delib.evaluation.words import Words
from fairseq_delib.hub import Translator
from fairseq_delib.report import attention, plots, vectors
from fairseq_delib.report.logs import Log
from fairseq_delib.report.scores import Scoring
from fairseq_delib.report.sentences import describe, tally
from fairseq_delib.report.systems import Search, Systems
from fairseq_delib.report.verdict import judge


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    title: str
    sources: list[str]
    references: Sequence[list[str]]
    search: Search
    metrics: Mapping[str, Metric]  # The first gives the verdict, the gains and the plots.
    resamples: int
    seed: int
    phrases: list[vectors.Phrase]  # if none, some of the sources
    logs: list[Log]


def render(translator: Translator, request: Request, systems: Systems, doubts: list[str]) -> str:
    scorings = [
        Scoring(name, metric, systems.all, request.references)
        for name, metric in request.metrics.items()
    ]
    main = scorings[0]
    rows = {
        row.title: row for each in scorings for row in each.rows(request.resamples, request.seed)
    }
    sentences = describe(request.sources, systems, request.references, main)
    phrases = request.phrases or vectors.sample_phrases(request.sources)
    return _fill(
        request=request,
        systems=systems,
        doubts=doubts,
        reversed_drafts=translator.draft_order == "reversed",
        scorings=scorings,
        rows=rows.values(),
        main=rows[main.title],
        verdict=judge(rows[main.title], sum(map(bool, request.sources))) if systems.draft else None,
        counts=tally(sentences),
        sentences=[vars(sentence) for sentence in sentences],
        examples=attention.examples(translator, sentences, request.search),
        analyses=_analyses(translator, request.sources, systems, main),
        phrases=phrases,
        scatter=_scatter(translator, phrases) if phrases else None,
        curves=[(log.name, plot) for log in request.logs for plot in plots.training(log)],
    )


def _analyses(
    translator: Translator, sources: list[str], systems: Systems, scoring: Scoring
) -> dict[str, plots.Plot]:
    """Sutskever et al.'s Figure 3, where there are enough sentences for two groups."""
    words, blank = Words(), [not source for source in sources]
    measures = {
        "length": ("words in the source", [len(words.tokenize(source)) for source in sources]),
        "rarity": ("mean frequency rank in the source", translator.rarity(sources)),
    }
    analyses = {}
    for name, (label, values) in measures.items():
        groups = scoring.by(np.where(blank, np.nan, np.array(values, dtype=float)))
        if len(groups) > 1:
            analyses[name] = plots.by_group(groups, systems.all, scoring.title, label)
    return analyses


def _scatter(translator: Translator, phrases: list[vectors.Phrase]) -> plots.Plot:
    encoded = translator.encode([phrase.text for phrase in phrases])
    points, shares = vectors.project(encoded.astype(np.float64))
    return plots.scatter(points, shares, [phrase.group for phrase in phrases])


def _fill(**parts: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fairseq_delib.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals.update(colours=plots.COLOURS, group_colours=plots.GROUP_COLOURS)
    # The page's policy lets the browser run this one script, and fetch nothing.
    script = templates.get_template("sentences.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates.get_template("page.html").render(parts, script=script, script_digest=digest)
