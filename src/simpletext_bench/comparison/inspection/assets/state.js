// The page's state. It is stored in the URL's fragment, so that the Back button works and a view can be bookmarked.

const MAX_RUNS_SHOWN_BY_DEFAULT = 3;
const DEFAULT_STATE = {
  view: "items",
  a: "0",
  b: runs.length > 1 ? "1" : "",
  score: summary.defaultKey,
  scope: "",
  sort: "",
  range: "a",
  base: summary.isRewriting ? "source" : summary.hasFreeText ? "reference" : "none",
  deletions: summary.isRewriting ? "1" : "",
  whole: "",
  others: runs.length <= MAX_RUNS_SHOWN_BY_DEFAULT ? "1" : "",
  order: "0",
  rank: "a",
};
const FILTER_NAMES = ["query", "outcome", "flag", "min", "max", "ngram", "item", ...summary.facets.map((_, index) => `facet${index}`)];
const NO_FILTERS = Object.fromEntries([...FILTER_NAMES, "page"].map((name) => [name, ""]));

function readState() {
  return { ...DEFAULT_STATE, ...NO_FILTERS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** Return the fragment of the current state with `changes`. It always has the view, so that it is never empty. */
function buildFragment(changes) {
  const entries = Object.entries({ ...readState(), ...changes });
  const isStored = ([name, value]) => name === "view" || String(value) !== (DEFAULT_STATE[name] ?? "");
  return `#${new URLSearchParams(entries.filter(isStored))}`;
}

function createLink(changes, ...children) {
  return createElement("a", { href: buildFragment(changes) }, children);
}

/** Create a link to the items that pass `filters` and no other filter. */
function createItemsLink(filters, ...children) {
  return createLink({ ...NO_FILTERS, view: "items", ...filters }, children);
}

/** Resolve `state` to the selected runs and score, and the per-item values by which items are sorted and filtered. */
function buildContext(state) {
  const runA = runs[state.a] ?? runs[0];
  const runB = runs[state.b] === runA ? undefined : runs[state.b];
  const findScore = (key) => summary.scores.find((score) => score.key === key);
  const score = findScore(state.score) ?? findScore(summary.defaultKey);
  const pair = runB ? [runA, runB] : [runA];
  const [scoresA, scoresB] = pair.map((run) => getItemScores(run, score.key));
  const differences = scoresB && scoresA.map((value, index) => subtractScores(value, scoresB[index]));
  const measures = [
    { id: "a", title: runB ? `${score.title} of A` : score.title, values: scoresA },
    runB && { id: "b", title: `${score.title} of B`, values: scoresB },
    runB && { id: "difference", title: "A minus B", values: differences },
    ...summary.quantities.filter(({ referenceSet }) => (referenceSet ?? score.referenceSet) === score.referenceSet),
  ].filter(Boolean);
  const otherRuns = runs.filter((run) => !pair.includes(run));
  return {
    state, runA, runB, pair, score, differences, measures,
    orderedRuns: [...pair, ...otherRuns],
    shownRuns: state.others ? [...pair, ...otherRuns] : pair,
  };
}

/** Return "a" or "b" for the run that `difference` favours, "tie", or null. Without a direction, the higher one. */
function getOutcome(difference, score) {
  if (difference == null) return null;
  if (difference === 0) return "tie";
  return difference * (score.direction || 1) > 0 ? "a" : "b";
}

function describeOutcome(outcome, score) {
  if (outcome === "tie") return score.direction ? "Tie" : "Equal";
  return `${outcome.toUpperCase()} ${score.direction ? "wins" : "is higher"}`;
}

function countOutcomes(indices, { differences, score }) {
  const counts = { a: 0, tie: 0, b: 0 };
  for (const index of indices) if (differences[index] != null) counts[getOutcome(differences[index], score)]++;
  return counts;
}

function describeOutcomeCount(outcome, count, score) {
  return `${describeOutcome(outcome, score)}: ${formatNumber(count)}`;
}

/** Return "a" or "b" for the runs of a pair, and otherwise undefined. */
function getRunLetter(run, { runB, pair }) {
  return runB && ["a", "b"][pair.indexOf(run)];
}

function createRunLetter(letter) {
  return createElement("span", { class: `letter run-${letter}` }, letter.toUpperCase());
}

function createRunName(run, context) {
  const letter = getRunLetter(run, context);
  return createElement("span", {}, letter && createRunLetter(letter), isolateText(run.name));
}

/** Create a table heading for `run`: its letter if it has one, and otherwise its name. */
function createRunHeading(run, context) {
  const letter = getRunLetter(run, context);
  return createElement("span", { title: run.name }, letter ? createRunLetter(letter) : isolateText(run.name));
}
