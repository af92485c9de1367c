// The list of items, each with its source, references and predictions side by side.

const MIN_DOCUMENT_TOKENS = 100; // of the mean source; diffs and layout then take most of the response time
const sourceLengths = summary.quantities.find(({ id }) => id === "source-length")?.values ?? [];
const ITEMS_PER_PAGE = sourceLengths.reduce((sum, length) => sum + length, 0) > MIN_DOCUMENT_TOKENS * itemIds.length ? 8 : 20;
const MAX_DELETION_TOKENS = 14;
const ABBREVIATED_DELETION_TOKENS = 5;
const ERROR_TITLES = { kept: "Wrongly kept", deleted: "Wrongly deleted", added: "Wrongly added", missed: "Not added" };

/** Create a deletion. A long one is abbreviated until the item shows whole texts, so that the prediction stays legible. */
function createDeletion(text) {
  const tokens = splitTokens(text);
  if (tokens.length <= MAX_DELETION_TOKENS) return createElement("del", {}, text);
  const [start, rest] = [tokens.slice(0, ABBREVIATED_DELETION_TOKENS), tokens.slice(ABBREVIATED_DELETION_TOKENS)];
  const count = `${formatNumber(rest.length)} more`;
  return createElement("del", { "data-rest": count }, start.join(""), createElement("span", { class: "rest" }, rest.join("")));
}

/** Create the nodes of `spans`, and highlight `pattern`. A match may continue across deleted text. */
function createSpanNodes(spans, pattern) {
  const ownText = joinSpans(spans.filter(([mark]) => mark !== "deleted"));
  const matches = pattern ? [...ownText.matchAll(pattern)].map(({ index, 0: text }) => [index, index + text.length]) : [];
  let [spanStart, matchIndex] = [0, 0];
  return spans.map(([mark, text]) => {
    if (mark === "deleted") return [text.match(/^\s*/)[0], createDeletion(text.trim()), /\S\s$/.test(text) && " "];
    const [nodes, spanEnd] = [[], spanStart + text.length];
    let offset = spanStart;
    for (; matches[matchIndex]?.[0] < spanEnd; matchIndex++) {
      const [start, end] = [Math.max(offset, matches[matchIndex][0]), Math.min(spanEnd, matches[matchIndex][1])];
      nodes.push(ownText.slice(offset, start), createElement("mark", {}, ownText.slice(start, end)));
      offset = end;
      if (matches[matchIndex][1] > spanEnd) break;
    }
    nodes.push(ownText.slice(offset, spanEnd));
    spanStart = spanEnd;
    if (mark === "added") return createElement("ins", {}, nodes);
    return mark ? createElement("span", { class: mark }, nodes) : nodes;
  });
}

/** Return `lines` with their differences from the closest of `baseLines`. Outside rewriting, the labels must be equal. */
function markLines(lines, baseLines, showsDeletions) {
  return lines.map(([label, spans]) => {
    const candidates = baseLines.filter(([baseLabel]) => summary.isRewriting || baseLabel === label);
    const diffs = candidates.map(([, baseSpans]) => markDifferences(joinSpans(baseSpans), joinSpans(spans)));
    if (diffs.includes(null)) return [`${label} (too long for differences)`.trim(), spans];
    const [closest] = diffs.sort((first, second) => first.editCount - second.editCount);
    return [label, closest?.spans.filter(([mark]) => showsDeletions || mark !== "deleted") ?? spans];
  });
}

function createColumn(className, heading, lines, pattern, note) {
  const createLine = ([label, spans]) =>
    createElement(
      "p", { dir: "auto" },
      label && createElement("small", { dir: "auto" }, createSpanNodes([["", label]], pattern)),
      createSpanNodes(spans, pattern),
      !spans.some(([mark, text]) => mark !== "deleted" && text.trim()) && createElement("small", { dir: "ltr" }, "Empty"),
    );
  const content = lines.length ? lines.map(createLine) : createAside("None");
  return createElement("div", { class: `column ${className}` }, createElement("h4", {}, heading), note, createElement("div", { class: "lines" }, content));
}

function createItemScoreTable(index, context) {
  const rows = summary.scores
    .map((score) => [score, context.shownRuns.map((run) => run.itemScores[score.key]?.[index])])
    .filter(([, values]) => values.some((value) => value != null))
    .map(([score, values]) => [isolateText(score.title), ...values.map((value) => formatNumber(value, score.decimals))]);
  return createTable(["Score", ...context.shownRuns.map((run) => createRunHeading(run, context))], rows);
}

function createItemColumns(item, index, context, ngram) {
  const { state, score } = context;
  const references = item.references[score.referenceSet];
  const bases = { source: item.source, reference: references, a: item.predictions[runs.indexOf(context.runA)] };
  const baseLines = summary.hasFreeText && Object.hasOwn(bases, state.base) ? bases[state.base] : [];
  const compareLines = (lines) => (lines === baseLines ? lines : markLines(lines, baseLines, state.deletions));
  const getPattern = (column) => {
    const patterns = [isInScope(column, context) && buildQueryPattern(state.query), ngram && buildNgramPattern(ngram.tokens)];
    return patterns.some(Boolean) && new RegExp(patterns.filter(Boolean).join("|"), "giu");
  };
  const setName = summary.referenceSets[score.referenceSet].name;
  const referenceHeading = [references.length > 1 ? "References" : "Reference", setName && createElement("span", { class: "aside" }, setName)];
  const createRunColumn = (run) => {
    const value = formatNumber(run.itemScores[score.key]?.[index], score.decimals);
    const heading = [createRunName(run, context), createElement("span", { class: "item-score", title: score.title }, value)];
    const flags = run.flags.filter((flag) => flag.items.has(index));
    const note = flags.length > 0 && createElement("p", {}, flags.map((flag) => createElement("span", { class: "flag", title: flag.meaning }, flag.name)));
    return createColumn("prediction", heading, compareLines(item.predictions[runs.indexOf(run)]), getPattern(run), note);
  };
  return [
    createColumn("source", "Source", item.source, getPattern("source")),
    createColumn("references", referenceHeading, state.base === "source" ? compareLines(references) : references, getPattern("references")),
    context.shownRuns.map(createRunColumn),
  ];
}

function createItem(item, index, context, ngram) {
  const { state, score, differences } = context;
  const outcome = differences && getOutcome(differences[index], score);
  const margin = outcome && outcome !== "tie" ? ` by ${formatNumber(Math.abs(differences[index]), score.decimals)}` : "";
  const expander = createElement("button", { type: "button", "aria-expanded": "false", hidden: "" }, "Show whole texts");
  const scores = createElement("details", {}, createElement("summary", {}, "All scores"));
  scores.addEventListener("toggle", () => scores.append(createItemScoreTable(index, context)), { once: true });
  const article = createElement(
    "article", { class: state.whole ? "whole" : null },
    createElement(
      "header", {},
      createElement("h3", {}, isolateText(itemIds[index])),
      item.fields.map(([name, value]) => createElement("span", { class: "aside" }, isolateText(name), ": ", isolateText(value))),
      expander,
      outcome && createElement("span", { class: `difference run-${outcome}` }, describeOutcome(outcome, score) + margin),
    ),
    createElement("div", { class: "columns" }, createItemColumns(item, index, context, ngram)),
    scores,
  );
  expander.addEventListener("click", () => {
    const isWhole = article.classList.toggle("whole");
    expander.setAttribute("aria-expanded", isWhole);
    expander.textContent = isWhole ? "Shorten texts" : "Show whole texts";
  });
  return article;
}

/** Offer to expand each item with a clipped text, and scroll such a text to its first highlight. */
function updateClippedTexts() {
  const texts = [...document.querySelectorAll("article:not(.whole) .lines")];
  // All sizes are read before any is changed, so that the layout is computed once.
  const measurements = texts.map((text) => [text, text.scrollHeight > text.clientHeight + 1, text.querySelector("mark")?.offsetTop ?? 0, text.clientHeight]);
  for (const [text, , markOffset, height] of measurements) if (markOffset > 0.7 * height) text.scrollTop = markOffset - 0.3 * height;
  for (const button of document.querySelectorAll("article:not(.whole) > header button")) button.hidden = true;
  for (const [text, overflows] of measurements) {
    text.classList.toggle("overflows", overflows);
    if (overflows || text.querySelector(".rest")) text.closest("article").querySelector("button").hidden = false;
  }
}

function renderStatus(indices, context, ngram) {
  const { differences, score } = context;
  const outcomes = differences && Object.entries(countOutcomes(indices, context));
  const isFiltered = FILTER_NAMES.some((name) => context.state[name]);
  setChildren(
    getElement("status"),
    createElement("b", {}, isFiltered && `${formatNumber(indices.length)} of `, formatCount(itemIds.length, "item")),
    ngram && [` · ${ERROR_TITLES[ngram.errorType]} by `, isolateText(ngram.run.name), ": ", createElement("mark", {}, isolateText(ngram.tokens.join(" ")))],
    isFiltered && outcomes && ` · ${outcomes.map(([outcome, count]) => describeOutcomeCount(outcome, count, score)).join(", ")}`,
    isFiltered && [" · ", createItemsLink({}, "Clear filters")],
  );
  const { base, deletions } = context.state;
  const baseName = { source: "the source", reference: "the closest reference", a: "run A" }[base];
  const legend = [createElement("ins", {}, "added"), deletions && createElement("del", {}, "deleted")];
  setChildren(getElement("legend"), summary.hasFreeText && baseName && [`Against ${baseName}:`, legend]);
}

function renderPages(page, pageCount) {
  setChildren(
    getElement("pages"),
    pageCount > 1 && [
      page > 1 && [createLink({ page: "" }, "First"), createLink({ page: page - 1 }, "Previous")],
      createElement("span", { class: "aside" }, `Page ${formatNumber(page)} of ${formatNumber(pageCount)}`),
      page < pageCount && [createLink({ page: page + 1 }, "Next"), createLink({ page: pageCount }, "Last")],
    ],
  );
}

/** Render the current page of items, unless `isStale` reports a newer state once their texts are decoded. */
async function renderItems(context, isStale) {
  const ngram = await loadSelectedNgram(context.state);
  const indices = await selectItems(context, ngram);
  const pageCount = Math.max(1, Math.ceil(indices.length / ITEMS_PER_PAGE));
  const page = Math.min(pageCount, Math.max(1, Number.parseInt(context.state.page) || 1));
  const pageIndices = indices.slice((page - 1) * ITEMS_PER_PAGE, page * ITEMS_PER_PAGE);
  const items = await Promise.all(pageIndices.map(loadItem));
  if (isStale()) return;
  renderStatus(indices, context, ngram);
  const articles = items.map((item, offset) => createItem(item, pageIndices[offset], context, ngram));
  setChildren(getElement("items"), articles.length ? articles : createAside("No item matches."));
  renderPages(page, pageCount);
  updateClippedTexts();
}
