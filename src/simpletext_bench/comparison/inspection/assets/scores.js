// The headline above the views, and the view "Scores".

const LARGEST_DIFFERENCE_COUNT = 5; // in each direction
const HISTOGRAM_BIN_COUNT = 14; // even, so that the bins of differences meet at 0

function createOutcomeBar(context) {
  const { score } = context;
  const entries = Object.entries(countOutcomes(allIndices, context));
  const segments = entries.map(([outcome, count]) => count > 0 && createElement("i", { class: `run-${outcome}`, style: `flex: ${count}` }));
  const links = entries.map(([outcome, count]) => createItemsLink({ outcome }, describeOutcomeCount(outcome, count, score)));
  const caption = createAside("Items by ", isolateText(score.title));
  return createElement("div", { id: "outcomes" }, caption, createElement("div", { class: "stack" }, segments), createElement("p", {}, links));
}

function describePValue({ pair, score }) {
  const indices = pair.map((run) => runs.indexOf(run));
  const test = summary.pValues.find(([first, second]) => indices.includes(first) && indices.includes(second));
  if (!test || score.key !== summary.primaryKey) return "";
  return test[2] < 0.001 ? ", p < 0.001" : `, p = ${formatNumber(test[2], 3)}`;
}

function renderHeadline(context) {
  const { pair, runB, score } = context;
  // The primary score stays in view where it is not the default, as for labels and correlations.
  const primary = summary.scores.find(({ key }) => key === summary.primaryKey);
  const shownScore = score.key === summary.defaultKey ? primary : score;
  const values = pair.map((run) => run.scores[shownScore.key]);
  const createFigure = (className, text, ...caption) => createElement("div", { class: className }, createElement("b", {}, text), createAside(caption));
  const messages = [...summary.notices, ...runs.flatMap((run) => run.warnings.map((warning) => [isolateText(run.name), `: ${warning}`]))];
  setChildren(
    getElement("headline"),
    pair.map((run, index) =>
      createFigure(runB && `run-${getRunLetter(run, context)}`, formatNumber(values[index], shownScore.decimals), isolateText(shownScore.title), runB && ` of ${"AB"[index]}`),
    ),
    runB && createFigure(null, formatDifference(subtractScores(...values), shownScore.decimals), "A minus B", describePValue({ pair, score: shownScore })),
    runB && createOutcomeBar(context),
    messages.length > 0 &&
      createElement("details", {}, createElement("summary", {}, formatCount(messages.length, "warning")), createElement("ul", {}, messages.map((message) => createElement("li", {}, message)))),
  );
}

/** Return the headings of a table with a column for each of `tableRuns`, and one for the pair's difference. */
function createRunHeadings(tableRuns, context) {
  const headings = tableRuns.map((run) => createRunHeading(run, context));
  return context.runB ? headings.toSpliced(2, 0, "A − B") : headings;
}

/** Return the cells under `createRunHeadings` for `values`, which start with those of the pair. */
function createScoreCells(values, score, { runB }) {
  const cells = values.map((value) => formatNumber(value, score.decimals));
  if (!runB) return cells;
  const difference = subtractScores(values[0], values[1]);
  const winner = score.direction ? ["a", "b"].indexOf(getOutcome(difference, score)) : -1;
  if (winner >= 0) cells[winner] = createElement("b", {}, cells[winner]);
  return cells.toSpliced(2, 0, formatDifference(difference, score.decimals));
}

/** Create a table of the corpus values of `scores`. A title selects its score, if items have it. */
function createScoreTable(scores, context) {
  const rows = scores.map((score) => {
    const title = createElement("bdi", { title: score.meaning }, score.title);
    const heading = score.key in context.runA.itemScores ? createItemsLink({ score: score.key }, title) : title;
    return [heading, ...createScoreCells(context.shownRuns.map((run) => run.scores[score.key]), score, context)];
  });
  return createTable(["Score", ...createRunHeadings(context.shownRuns, context)], rows);
}

function createHistogramPanel(context) {
  const { score, runB, measures } = context;
  const measure = measures.find(({ id }) => id === (runB ? "difference" : "a"));
  const values = measure.values.filter((value) => value != null).sort((first, second) => first - second);
  if (!values.length) return null;
  const limit = Math.max(-values[0], values.at(-1));
  const [low, high] = runB ? [-limit, limit] : [values[0], values.at(-1)];
  const bins = Array.from({ length: HISTOGRAM_BIN_COUNT }, () => []);
  const ties = [];
  for (const value of values) {
    const binIndex = Math.floor(((value - low) / (high - low || 1)) * HISTOGRAM_BIN_COUNT);
    (runB && value === 0 ? ties : bins[Math.min(HISTOGRAM_BIN_COUNT - 1, binIndex)]).push(value);
  }
  if (runB) bins.splice(HISTOGRAM_BIN_COUNT / 2, 0, ties);
  const maxCount = Math.max(...bins.map((bin) => bin.length));
  const createBar = (bin) => {
    if (!bin.length) return createElement("span");
    const bar = createElement("i", { class: `run-${runB ? getOutcome(bin[0], score) : "a"}`, style: `height: ${Math.max(1, (85 * bin.length) / maxCount)}%` });
    const link = createItemsLink({ range: measure.id, min: bin[0], max: bin.at(-1) }, formatNumber(bin.length), bar);
    link.title = `${formatCount(bin.length, "item")} from ${formatNumber(bin[0], score.decimals)} to ${formatNumber(bin.at(-1), score.decimals)}`;
    link.ariaLabel = link.title;
    return link;
  };
  const ticks = [low, (low + high) / 2, high].map((value) => createElement("span", {}, formatNumber(value, score.decimals)));
  return createPanel(
    `Items by ${score.title}${runB ? ", A minus B" : ""}`,
    "Each bar leads to its items.",
    createElement("div", { class: "histogram" }, bins.map(createBar)),
    createElement("p", { class: "aside axis" }, ticks),
  );
}

function createLargestDifferencesPanel(context) {
  const { differences, score, pair } = context;
  const bySize = allIndices.filter((index) => differences[index]).sort((first, second) => Math.abs(differences[second]) - Math.abs(differences[first]));
  const [favoursA, favoursB] = ["a", "b"].map((outcome) => bySize.filter((index) => getOutcome(differences[index], score) === outcome).slice(0, LARGEST_DIFFERENCE_COUNT));
  const rows = [...favoursA, ...favoursB.reverse()].map((index) => [
    createItemsLink({ item: index }, isolateText(itemIds[index])),
    ...createScoreCells(pair.map((run) => run.itemScores[score.key][index]), score, context),
  ]);
  const content = rows.length ? createTable(["Item", ...createRunHeadings(pair, context)], rows) : createAside("No item differs.");
  return createPanel(`Largest differences in ${score.title}`, `Up to ${LARGEST_DIFFERENCE_COUNT} in each direction.`, content);
}

/** Create a table with one row for each value of `facet`. `createCells` takes the value and its index. */
function createFacetTable(facet, headings, createCells) {
  const filterName = `facet${summary.facets.indexOf(facet)}`;
  const rows = facet.values.map((value, index) => [createItemsLink({ [filterName]: index }, isolateText(value.label)), ...createCells(value, index)]);
  return createTable([isolateText(facet.title), ...headings], rows);
}

function createFacetPanel(facet, context) {
  const { score, shownRuns, runA } = context;
  const itemScores = getItemScores(runA, score.key);
  const table = createFacetTable(facet, ["Items", ...createRunHeadings(shownRuns, context)], (value, index) => [
    formatNumber(value.items.filter((item) => itemScores[item] != null).length),
    ...createScoreCells(shownRuns.map((run) => facet.scores[index][runs.indexOf(run)][score.key]), score, context),
  ]);
  const title = facet.title === "Source length" ? "source length" : isolateText(facet.title);
  return createPanel([isolateText(score.title), " by ", title], "Each row is scored as a corpus of its own.", table);
}

function createFlagPanel(context) {
  const flags = new Map(context.shownRuns.flatMap((run) => run.flags).filter((flag) => flag.items.size).map((flag) => [flag.name, flag.meaning]));
  const createCell = (run, name) => {
    const count = findFlag(run, name)?.items.size ?? 0;
    return count ? createItemsLink({ flag: `${runs.indexOf(run)}:${name}` }, formatNumber(count)) : "0";
  };
  const rows = [...flags].map(([name, meaning]) => [[name, createAside(meaning)], ...context.shownRuns.map((run) => createCell(run, name))]);
  const header = ["Flag", ...context.shownRuns.map((run) => createRunHeading(run, context))];
  return createPanel("Flagged items", "Flags never change a score.", rows.length ? createTable(header, rows) : createAside("No item is flagged."));
}

function renderScores(context) {
  const { score } = context;
  const scores = summary.scores.filter(({ key, referenceSet }) => referenceSet === score.referenceSet && !isRewritingScore(key));
  setChildren(
    getElement("view-scores"),
    createElement(
      "div", {},
      createPanel("Scores", "Over all items with references. A score need not be the mean of the items' scores.", createScoreTable(scores, context)),
      createFlagPanel(context),
    ),
    createElement(
      "div", {},
      createHistogramPanel(context),
      context.runB && createLargestDifferencesPanel(context),
      summary.facets.filter((facet) => facet.scores.length).map((facet) => createFacetPanel(facet, context)),
    ),
  );
}
