// The view "Edits" of rewriting tasks: SARI's operations, lengths and n-gram errors.

const ERROR_CAPTIONS = {
  kept: "The references delete it.",
  deleted: "The references keep it.",
  added: "No reference has it.",
  missed: "The references add it.",
};

/** Return whether `key` is one of the scores that the page adds for a rewriting task. */
function isRewritingScore(key) {
  return summary.isRewriting && key.includes("inspection:");
}

function createOperationsPanel(context) {
  const { referenceSet } = context.score;
  const scores = summary.scores.filter((score) => score.referenceSet === referenceSet && isRewritingScore(score.key) && score.direction);
  const caption = "Percentages of n-grams, as means over n = 1 to 4, from the counts of EASSE's SARI.";
  return createPanel("Precision and recall of SARI's operations", caption, createScoreTable(scores, context));
}

function createLengthPanel(context) {
  const { shownRuns, measures, score } = context;
  const referenceLengths = measures.find(({ id }) => id === "reference-length").values;
  const lengthKey = `${summary.referenceSets[score.referenceSet].prefix}inspection:length`;
  const series = [sourceLengths, referenceLengths, ...shownRuns.map((run) => run.itemScores[lengthKey])];
  const createCells = ({ items }) => {
    const judged = items.filter((index) => referenceLengths[index] != null);
    const means = series.map((lengths) => (judged.length ? judged.reduce((sum, index) => sum + lengths[index], 0) / judged.length : null));
    return means.map((mean) => formatNumber(mean, means[0] < 100 ? 1 : 0));
  };
  const facet = summary.facets.findLast((candidate) => candidate.scores.length);
  const table = createFacetTable(facet, ["Source", "Reference", ...shownRuns.map((run) => createRunHeading(run, context))], createCells);
  const totals = createCells({ items: allIndices }).map((cell) => createElement("td", {}, createElement("b", {}, cell)));
  table.querySelector("tbody").append(createElement("tr", {}, createElement("th", { scope: "row" }, "All"), totals));
  return createPanel("Lengths beside the references'", "Mean tokens per text.", table);
}

function listRankOptions({ runB }) {
  const pairOptions = [["b", "Most items in B"], ["a-b", "More items in A than in B"], ["b-a", "More items in B than in A"]];
  return [["a", runB ? "Most items in A" : "Most items"], ...(runB ? pairOptions : [])];
}

function createNgramPanel(errorType, errorsByOrder, context) {
  const { state, pair, score, runB } = context;
  const order = errorsByOrder[state.order] ? state.order : "0";
  const [weightA, weightB] = (runB && { b: [0, 1], "a-b": [1, -1], "b-a": [-1, 1] }[state.rank]) || [1, 0];
  const rows = errorsByOrder[order]
    .map(({ tokens, items }, index) => {
      const counts = pair.map((run) => items[runs.indexOf(run)].length);
      return { tokens, index, counts, weight: weightA * counts[0] + weightB * (counts[1] ?? 0) };
    })
    .filter(({ weight }) => weight > 0)
    .sort((first, second) => second.weight - first.weight)
    .slice(0, summary.topNgramCount)
    .map(({ tokens, index, counts }) => [
      isolateText(tokens.join(" ")),
      ...pair.map((run, position) => {
        const ngram = [score.referenceSet, errorType, order, index, runs.indexOf(run)].join(".");
        return counts[position] ? createItemsLink({ ngram }, formatNumber(counts[position])) : "0";
      }),
    ]);
  const header = ["N-gram", ...(runB ? pair.map((run) => createRunHeading(run, context)) : ["Items"])];
  const panel = createPanel(ERROR_TITLES[errorType], ERROR_CAPTIONS[errorType], rows.length ? createTable(header, rows) : createAside("None."));
  panel.id = `ngrams-${errorType}`;
  return panel;
}

async function renderEdits(context, isStale) {
  const errors = (await loadBlock("ngrams"))[context.score.referenceSet];
  if (isStale()) return;
  setChildren(getElement("operations"), createOperationsPanel(context), createLengthPanel(context));
  setChildren(getElement("ngrams"), Object.entries(errors).map(([errorType, errorsByOrder]) => createNgramPanel(errorType, errorsByOrder, context)));
}
