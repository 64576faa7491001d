"""The page in headless Chromium. In every test, it must log no error and fetch nothing."""

import json
import random
import shutil

import pytest
import toy_text
from playwright.sync_api import sync_playwright

import fairseq_delib
from fairseq_delib.cli.main import main
from fairseq_delib.hub import Translator
from fairseq_delib.results import Deliberation

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

MARKUP = '</script><script>document.title = "ran"</script><img src=x> <!-- {{ 1 }} $a_$ &amp;'
REFERENCE = "Le petit chat boit du thé en été ici."
# source: draft, final
SCRIPT = {
    "Same.": (REFERENCE, REFERENCE),
    "Spoiled.": (REFERENCE, "Le petit chien boit du thé en été ici."),
    "Mended.": ("Un gros chien dort du thé en été ici.", REFERENCE),
    "Touched up.": ("Le petit chat boit du thé en été là.", REFERENCE),
    "Reworded.": ("河水", "河流"),
    MARKUP: (f"a {MARKUP}", f"b {MARKUP}"),
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    page, faults, visited = browser.new_page(), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url in visited or faults.append(request.url))

    def go(written):
        assert written.status == 0
        visited.append(written.page.as_uri())
        page.goto(visited[-1])
        return page

    yield go
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def scripted_report(report, two_passes):
    """A report for which the test chooses what each pass writes."""

    def run(script, pairs, *flags):
        def deliberate(self, lines, *, passes, seconds=None, **beams):
            if seconds is not None:
                seconds.update(draft=1.0, final=2.0)
            return [Deliberation(x, script[x][0], script[x][passes - 1], 0, 0) for x in lines]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Translator, "deliberate", deliberate)
            return report(two_passes, pairs, *flags)

    return run


@pytest.fixture(scope="module")
def scripted(scripted_report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "phrases").write_text(f"Cat sees dog.\nDog sees cat.\n\n{MARKUP}\n")
    (folder / "<b>.log").write_text('{"loss": "3.5", "num_updates": "20"}\n')
    pairs = [(source, REFERENCE + MARKUP * (source == MARKUP)) for source in SCRIPT] * 8
    flags = ["--phrases", folder / "phrases", "--log", folder / "<b>.log"]
    return scripted_report(SCRIPT, pairs, *flags, "--metric", "bleu", "chrf", "rouge")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_verdict_counts_the_sentences(visit, scripted):
    page = visit(scripted)
    assert page.inner_text("#verdict h2") == "The second pass helps"
    assert "40 of 48 drafts changed" in page.inner_text("#counts")
    assert texts(page, "#counts li strong") == ["16", "8", "16", "8"]
    assert texts(page, "#time tr:has-text('Both passes') td") == ["3.00", "62.5"]


def test_sorting_by_gain_and_filtering(visit, scripted):
    page = visit(scripted)
    assert texts(page, "#list .line") == [str(line) for line in range(1, 11)]
    page.select_option("#order", "gain")
    assert texts(page, "#list .source") == ["Mended."] * 8 + ["Touched up."] * 2
    page.click("#next")
    assert texts(page, "#list .source")[:6] == ["Touched up."] * 6
    assert page.inner_text("#status") == "11–20 of 48"
    page.select_option("#order", "loss")
    assert texts(page, "#list .source")[0] == "Spoiled."
    assert (texts(page, "#list del")[0], texts(page, "#list ins")[0]) == ("chat", "chien")
    page.select_option("#filter", "unchanged")
    assert texts(page, "#list .source") == ["Same."] * 8
    assert page.is_disabled("#next") and page.is_disabled("#previous")


@pytest.mark.parametrize(
    ("query", "sources"),
    [
        ("MENDED", {"Mended."}),
        ("petit chien boit du the", {"Spoiled."}),  # across an edit, and without the accent
        ("河水", {"Reworded."}),
        ("(", set()),
    ],
)
def test_search_looks_in_every_text(visit, scripted, query, sources):
    page = visit(scripted)
    page.fill("#search", query)
    assert set(texts(page, "#list .source")) == sources


def test_markup_shows_as_text(visit, scripted):
    page = visit(scripted)
    page.fill("#search", "<script>")
    assert texts(page, "#list dd")[:4] == [MARKUP, *SCRIPT[MARKUP], REFERENCE + MARKUP]
    assert texts(page, ".phrases li")[-1] == MARKUP
    assert texts(page, "#training figcaption") == ["<b>.log"]
    assert page.locator("script").count() == 2 and page.title() != "ran"


def test_a_phone_does_not_scroll_sideways(visit, scripted):
    page = visit(scripted)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


def test_a_models_figures_are_those_of_translate_and_score(visit, report, two_passes, capfd):
    translator, sources = fairseq_delib.load(two_passes), [x for x, _ in toy_text.pairs(40)]
    results, alone = translator.deliberate(sources), translator.translate(sources, passes=1)
    references = [each.output if n % 2 else each.draft for n, each in enumerate(results)]
    written = report(two_passes, list(zip(sources, references, strict=True)), "--metric", "chrf")
    page = visit(written)
    assert texts(page, "#list .final") == [each.output for each in results[:10]]

    systems = [[each.draft for each in results], [each.output for each in results], alone]
    files = [written.page.with_name(name) for name in ("draft", "final", "alone")]
    for file, lines in zip(files, systems, strict=True):
        file.write_text("\n".join(lines) + "\n", encoding="utf-8")
    main(f"score --json --metric chrf --ref {written.reference} --hyp".split() + [*map(str, files)])
    scores = json.loads(capfd.readouterr().out)
    cells = ["{:.2f}{:.2f} to {:.2f}".format(x["chrf"], *x["intervals"]["chrf"]) for x in scores]
    assert texts(page, "#scores td:not(:empty)") == cells
    difference = scores[1]["differences"]["chrf"]
    stated = "{:+.2f} chrF (95% interval {:+.2f} to {:+.2f})"
    expected = stated.format(difference["value"], *difference["interval"]).replace("-", "−")
    assert expected in page.inner_text(".verdict")

    # A map has a label for each of its picture's pixels.
    assert texts(page, "details[open] figcaption") == ["Over the source", "Over the draft"]
    for each in page.locator(".map").all():
        size = each.locator("img").evaluate("(image) => [image.naturalWidth, image.naturalHeight]")
        assert size == [each.locator(f".{side} span").count() for side in ("columns", "rows")]


@pytest.mark.parametrize(
    ("arch", "maps"), [("onepass_transformer", {"Over the source"}), ("sutskever_lstm", set())]
)
def test_one_pass_gets_the_parts_that_apply(visit, report, model_folder, arch, maps):
    page = visit(report(model_folder(arch), [("", ""), *toy_text.pairs(45)]))
    assert "BLEU on 46 sentences" in page.inner_text("#verdict h2")
    assert set(texts(page, "#attention figcaption")) == maps
    assert texts(page, "#analyses figcaption") == ["BLEU by length", "BLEU by rarity"]
    assert page.locator("#vectors img").count() == 1
    assert not any(word in page.inner_text("body") for word in ("Draft", "second pass", "gain"))


def test_3000_sentences_make_a_small_page(visit, scripted_report):
    rng, words = random.Random(0), [*toy_text.WORDS.values(), "anticonstitutionnellement"]
    lines = [[" ".join(rng.choices(words, k=25)) for _ in range(4)] for _ in range(3000)]
    script = {source: (draft, final) for source, draft, final, _ in lines}
    written = scripted_report(script, [(line[0], line[3]) for line in lines], "--draft-beam", 5)
    assert written.page.stat().st_size < 10_000_000
    page = visit(written)
    assert page.inner_text("#status") == "1–10 of 3,000"
    assert "One pass" not in page.inner_text("#scores")  # The draft has the final's beam.
