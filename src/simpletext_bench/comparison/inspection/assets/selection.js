// Search, filters and sort orders: from the state to the list of item indices.

function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/** Return the source of a pattern for `query`, in either Unicode normal form and with any white space, or "". */
function buildQueryPattern(query) {
  const forms = new Set(["NFC", "NFD"].map((form) => query.trim().normalize(form)));
  return [...forms].map((form) => form.split(/\s+/).map(escapePattern).join("\\s+")).join("|");
}

function buildNgramPattern(tokens) {
  const letter = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{N}]";
  const isLetter = (character) => new RegExp(letter, "u").test(character);
  const prefix = isLetter(tokens[0][0]) ? `(?<!${letter})` : "";
  const suffix = isLetter(tokens.at(-1).at(-1)) ? `(?!${letter})` : "";
  // A separator between two digits belongs to its number.
  const escapeToken = (token) => (/^[.,]$/.test(token) ? `(?:(?<!\\d)[${token}]|[${token}](?!\\d))` : escapePattern(token));
  return prefix + tokens.map(escapeToken).join("\\s*") + suffix;
}

/** Return the n-gram error that `state.ngram` names, with its run and items, or undefined. */
async function loadSelectedNgram(state) {
  if (!state.ngram || !summary.isRewriting) return undefined;
  const [referenceSet, errorType, order, index, runIndex] = state.ngram.split(".");
  const error = (await loadBlock("ngrams"))[referenceSet]?.[errorType]?.[order]?.[index];
  if (!error?.items[runIndex]) return undefined;
  return { tokens: error.tokens, errorType, run: runs[runIndex], items: decodeIndices(error.items[runIndex]) };
}

function listScopeOptions({ runB }) {
  const runScopes = runB ? [["a", "Run A"], ["b", "Run B"]] : [];
  return [["", "Everything shown"], ["source", "Source"], ["references", "References"], ["predictions", "Predictions"], ...runScopes, ["id", "Id and fields"]];
}

/** Return whether the search covers a column: "source", "references", "id" or a run. */
function isInScope(column, context) {
  const { scope } = context.state;
  if (typeof column === "string") return !scope || scope === column;
  return !scope || scope === "predictions" || scope === getRunLetter(column, context);
}

function createSearchTest(items, context) {
  const pattern = new RegExp(buildQueryPattern(context.state.query), "iu");
  const hasMatch = (lines) => lines.some(([label, spans]) => pattern.test(joinSpans(spans)) || pattern.test(label));
  const runIndices = context.shownRuns.filter((run) => isInScope(run, context)).map((run) => runs.indexOf(run));
  return (index) => {
    const { source, references, predictions, fields } = items[index];
    return (
      (isInScope("id", context) && (pattern.test(itemIds[index]) || fields.some(([, value]) => pattern.test(value)))) ||
      (isInScope("source", context) && hasMatch(source)) ||
      (isInScope("references", context) && hasMatch(references[context.score.referenceSet])) ||
      runIndices.some((runIndex) => hasMatch(predictions[runIndex]))
    );
  };
}

function findFlag(run, name) {
  return run.flags.find((flag) => flag.name === name);
}

/** Return the options of the flag filter. A value is a run's index and a flag's name, or the index alone for any flag. */
function listFlagOptions(context) {
  return context.orderedRuns.flatMap((run) => {
    const prefix = runs.length > 1 ? `${getRunLetter(run, context)?.toUpperCase() ?? run.name}: ` : "";
    const flags = run.flags.filter((flag) => flag.items.size);
    const options = flags.map((flag) => [`${runs.indexOf(run)}:${flag.name}`, `${prefix}${flag.name} (${formatNumber(flag.items.size)})`]);
    return flags.length > 1 ? [[`${runs.indexOf(run)}:`, `${prefix}any flag`], ...options] : options;
  });
}

function isFacetShown(facet, { shownRuns }) {
  return facet.run === null || shownRuns.includes(runs[facet.run]);
}

/** Return the sort orders as {id, title, values, sign}, with the default first. */
function listSortOrders({ measures, differences, score }) {
  const orders = measures.flatMap(({ id, title, values }) => {
    const both = [
      { id: `${id}-ascending`, title: `${title}, lowest first`, values, sign: 1 },
      { id: `${id}-descending`, title: `${title}, highest first`, values, sign: -1 },
    ];
    return score.direction < 0 ? both.reverse() : both;
  });
  const sizes = differences?.map((difference) => (difference == null ? null : Math.abs(difference)));
  return [
    ...(sizes ? [{ id: "largest", title: "Largest difference", values: sizes, sign: -1 }] : []),
    ...orders,
    { id: "data", title: "Order in the data", values: allIndices, sign: 1 },
  ];
}

/** Return the indices of the items that pass the filters, in the selected order. Items without a value come last. */
async function selectItems(context, ngram) {
  const { state, measures, differences, score } = context;
  const tests = [];
  const requireMembership = (indices) => {
    const members = new Set(indices);
    tests.push((index) => members.has(index));
  };
  if (state.item) requireMembership([Number(state.item)]);
  if (ngram) requireMembership(ngram.items);
  if (state.outcome && differences) tests.push((index) => getOutcome(differences[index], score) === state.outcome);
  if (state.flag) {
    const [, runIndex, name] = state.flag.match(/^([^:]*):?(.*)$/s);
    requireMembership((runs[runIndex]?.flags ?? []).flatMap((flag) => (!name || flag.name === name ? [...flag.items] : [])));
  }
  summary.facets.forEach((facet, index) => {
    const value = facet.values[state[`facet${index}`]];
    if (value && isFacetShown(facet, context)) requireMembership(value.items);
  });
  const { values: rangeValues } = measures.find(({ id }) => id === state.range) ?? measures[0];
  if (state.min) tests.push((index) => rangeValues[index] != null && rangeValues[index] >= Number(state.min));
  if (state.max) tests.push((index) => rangeValues[index] != null && rangeValues[index] <= Number(state.max));
  if (state.query.trim()) tests.push(createSearchTest(await loadAllItems(), context));

  const orders = listSortOrders(context);
  const { values, sign } = orders.find(({ id }) => id === state.sort) ?? orders[0];
  return allIndices
    .filter((index) => tests.every((test) => test(index)))
    .sort((first, second) => (values[first] == null) - (values[second] == null) || sign * (values[first] - values[second]));
}
