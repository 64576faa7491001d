// Search, filter and sort the sentences. Only one page of them is in the document at a time, and
// their text enters it as text nodes, never as markup.
"use strict";

const PAGE = 10;
const ORDERS = {
  gain: (a, b) => b.gain - a.gain,
  loss: (a, b) => a.gain - b.gain,
  edits: (a, b) => b.edits - a.edits,
  line: (a, b) => a.line - b.line,
  best: (a, b) => b.score - a.score,
  worst: (a, b) => a.score - b.score,
};

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const sentences = JSON.parse(byId("data").textContent);
let matches = [];
let first = 0;

// People type neither accents, no-break spaces nor curly apostrophes into a search box.
function plain(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replaceAll("’", "'").toLowerCase();
}

function contains(sentence, query) {
  const { source, draft, final, references } = sentence;
  sentence.text ??= plain([source, draft?.join(""), final.join(""), ...references].join("\n"));
  return sentence.text.includes(query);
}

function passes({ outcome }, filter) {
  return filter === "all" || filter === outcome || (filter === "changed" && outcome !== "unchanged");
}

// Runs are kept and changed by turns.
function marked(runs, tag) {
  return runs.map((run, index) => {
    if (index % 2 === 0) return run;
    const mark = document.createElement(tag);
    mark.textContent = run;
    return mark;
  });
}

function gainOf({ gain, outcome }) {
  if (outcome === "unchanged") return "unchanged";
  return gain ? (gain > 0 ? "+" : "−") + Math.abs(gain).toFixed(2) : "same score";
}

function row(sentence) {
  const item = byId("row").content.cloneNode(true);
  const fill = (name, ...content) => item.querySelector(name).append(...content);
  fill(".line", sentence.line);
  fill(".source", sentence.source);
  fill(".final", ...marked(sentence.final, "ins"));
  item.querySelectorAll(".reference").forEach((cell, at) => cell.append(sentence.references[at]));
  if (sentence.draft) {
    fill(".draft", ...marked(sentence.draft, "del"));
    fill(".gain", gainOf(sentence));
    item.querySelector(".gain").classList.add(sentence.outcome);
  }
  fill(".score", sentence.score.toFixed(2));
  return item;
}

function show(start) {
  first = start;
  const end = Math.min(first + PAGE, matches.length);
  byId("list").replaceChildren(...matches.slice(first, end).map(row));
  byId("status").textContent = matches.length
    ? `${number(first + 1)}–${number(end)} of ${number(matches.length)}`
    : "No sentence matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = end === matches.length;
}

function select() {
  const query = plain(byId("search").value.trim());
  matches = sentences
    .filter((each) => passes(each, byId("filter").value) && (!query || contains(each, query)))
    .sort(ORDERS[byId("order").value]);
  show(0);
}

function turn(pages) {
  show(first + pages * PAGE);
  byId("sentences").scrollIntoView();
}

for (const id of ["search", "filter", "order"]) byId(id).addEventListener("input", select);
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
select();
