// The controls, and rendering after each change of the state.

const VIEWS = [
  { id: "items", title: "Items", render: renderItems },
  { id: "scores", title: "Scores", render: renderScores },
  ...(summary.isRewriting ? [{ id: "edits", title: "Edits", render: renderEdits }] : []),
];
const main = document.querySelector("main");
let renderCount = 0;

function getControl(name) {
  return main.querySelector(`[name="${name}"]`);
}

function showControl(name, isShown) {
  getControl(name).closest("label").hidden = !isShown;
}

/** Give a select its [value, text] `options`, and select `value` or else the first. One without a choice is hidden. */
function updateSelect(name, options, value) {
  const select = getControl(name);
  const signature = JSON.stringify(options);
  if (select.dataset.options !== signature) {
    select.dataset.options = signature;
    setChildren(select, options.map(([optionValue, text]) => createElement("option", { value: optionValue }, text)));
  }
  select.selectedIndex = Math.max(0, options.findIndex(([optionValue]) => String(optionValue) === String(value)));
  showControl(name, options.length > 1);
}

function updateControls(context) {
  const { state, runA, runB, score } = context;
  const runOptions = runs.map((run, index) => [index, run.name]);
  const withAll = (options) => [["", "All"], ...options];
  const listOptions = (entries) => entries.map(({ id, title }) => [id, title]);
  updateSelect("a", runOptions, runs.indexOf(runA));
  updateSelect("b", [["", "None"], ...(runs.length > 1 ? runOptions : [])], runs.indexOf(runB));
  updateSelect("score", summary.scores.filter(({ key }) => key in runA.itemScores).map(({ key, title }) => [key, title]), score.key);
  updateSelect("scope", listScopeOptions(context), state.scope);
  updateSelect("sort", listOptions(listSortOrders(context)), state.sort);
  updateSelect("outcome", withAll(runB ? ["a", "tie", "b"].map((outcome) => [outcome, describeOutcome(outcome, score)]) : []), state.outcome);
  updateSelect("flag", withAll(listFlagOptions(context)), state.flag);
  updateSelect("range", listOptions(context.measures), state.range);
  showControl("range", true);
  summary.facets.forEach((facet, index) => {
    const values = isFacetShown(facet, context) ? facet.values : [];
    const options = values.map(({ label, items }, valueIndex) => [valueIndex, `${label} (${formatNumber(items.length)})`]);
    updateSelect(`facet${index}`, withAll(options), state[`facet${index}`]);
  });
  const bases = [summary.isRewriting && ["source", "Source"], ["reference", "Closest reference"], runs.length > 1 && ["a", "Run A"], ["none", "Nothing"]];
  updateSelect("base", summary.hasFreeText ? bases.filter(Boolean) : [], state.base);
  updateSelect("order", [1, 2, 3, 4].map((length) => [length - 1, formatCount(length, "token")]), state.order);
  updateSelect("rank", listRankOptions(context), state.rank);
  showControl("deletions", summary.hasFreeText);
  showControl("others", runs.length > context.pair.length);
  for (const input of main.querySelectorAll("input")) {
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else if (input.value !== state[input.name]) input.value = state[input.name];
  }
}

async function renderPage() {
  const renderIndex = ++renderCount;
  const isStale = () => renderIndex !== renderCount;
  const context = buildContext(readState());
  const view = VIEWS.find(({ id }) => id === context.state.view) ?? VIEWS[0];
  main.ariaBusy = "true";
  updateControls(context);
  renderHeadline(context);
  VIEWS.forEach(({ id }, index) => {
    const tab = getElement("tabs").children[index];
    tab.href = buildFragment({ view: id });
    tab.ariaCurrent = id === view.id ? "page" : null;
  });
  for (const section of main.querySelectorAll(".view")) section.hidden = section.id !== `view-${view.id}`;
  main.hidden = false;
  await view.render(context, isStale);
  if (!isStale()) main.ariaBusy = "false";
}

function handleInput({ target }) {
  const { state, runA, runB } = buildContext(readState());
  const changes = { [target.name]: target.type === "checkbox" ? (target.checked ? "1" : "") : target.value };
  if (target.type !== "checkbox" && target.name !== "base") changes.page = "";
  // Selecting the other run of the pair swaps the two.
  if (target.name === "a" && runs[target.value] === runB) changes.b = runs.indexOf(runA);
  if (target.name === "b" && runs[target.value] === runA) changes.a = runB ? runs.indexOf(runB) : runs.findIndex((run) => run !== runA);
  if (target.name === "score") {
    // An n-gram belongs to one reference set, and a range of scores to one scale.
    changes.ngram = "";
    if (["a", "b", "difference"].includes(state.range)) Object.assign(changes, { min: "", max: "" });
  }
  history.replaceState(null, "", buildFragment(changes));
  renderPage();
}

/** Render the state of a link or of the history. Rendering removes most links, so the focus moves to the result. */
async function handleNavigation() {
  const previousFocus = document.activeElement;
  await renderPage();
  if (previousFocus !== document.body && previousFocus.checkVisibility()) return;
  const view = main.querySelector(".view:not([hidden])");
  const target = view.id === "view-items" ? getElement("status") : view;
  target.focus({ preventScroll: true });
  const { top } = target.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 1.5) target.scrollIntoView();
}

async function handleShortcut(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input:not([type=checkbox])")) return;
  event.preventDefault();
  if (getElement("view-items").hidden) {
    history.pushState(null, "", buildFragment({ view: "items" }));
    await renderPage();
  }
  getControl("query").focus();
}

function initializePage() {
  document.title = `Inspection of ${runs.map((run) => run.name).join(", ")}`;
  const subject = [runs.length === 1 ? runs[0].name : formatCount(runs.length, "run"), summary.task, summary.collection];
  setChildren(getElement("subject"), subject.filter(Boolean).map((text, index) => [index > 0 && " · ", isolateText(text)]));
  setChildren(getElement("footer"), [summary.credit, summary.signature].filter(Boolean).map((text) => createElement("p", {}, text)));
  setChildren(getElement("tabs"), VIEWS.map(({ title }) => createElement("a", {}, title)));
  setChildren(
    getElement("facets"),
    summary.facets.map(({ title, run }, index) =>
      createElement("label", {}, isolateText(run === null ? title : `${title} from ${runs[run].name}`), createElement("select", { name: `facet${index}` })),
    ),
  );
  getElement("filters").open = !matchMedia("(max-width: 40rem)").matches;
  main.addEventListener("input", handleInput);
  addEventListener("hashchange", handleNavigation);
  addEventListener("keydown", handleShortcut);
  addEventListener("resize", updateClippedTexts);
}

initializePage();
await renderPage();
preloadItems();
