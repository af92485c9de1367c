// Element builders and number formats. Strings are only ever inserted as text nodes or attribute values.

function getElement(id) {
  return document.getElementById(id);
}

/** Create an element. `children` may be nested arrays; false, null and undefined are skipped. */
function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Isolate `text`, so that right-to-left script does not reorder its surroundings. */
function isolateText(text) {
  return createElement("bdi", {}, text);
}

function createAside(...children) {
  return createElement("p", { class: "aside" }, children);
}

function createPanel(title, caption, ...content) {
  return createElement("section", {}, createElement("h2", {}, title), caption && createAside(caption), content);
}

/** Create a table whose first column holds the rows' headings. */
function createTable(header, rows) {
  const createRow = ([heading, ...cells]) =>
    createElement("tr", {}, createElement("th", { scope: "row" }, heading), cells.map((cell) => createElement("td", {}, cell)));
  const head = createElement("thead", {}, createElement("tr", {}, header.map((cell) => createElement("th", { scope: "col" }, cell))));
  return createElement("div", { class: "scroll" }, createElement("table", {}, head, createElement("tbody", {}, rows.map(createRow))));
}

const numberFormats = new Map();

function formatNumber(value, decimals = 0, signDisplay = "negative") {
  if (value == null) return "–";
  const key = `${decimals} ${signDisplay}`;
  if (!numberFormats.has(key)) {
    const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay };
    numberFormats.set(key, new Intl.NumberFormat("en", options));
  }
  return numberFormats.get(key).format(value).replace("-", "−");
}

function formatDifference(value, decimals) {
  return formatNumber(value, decimals, "exceptZero");
}

function formatCount(count, noun, plural = `${noun}s`) {
  return `${formatNumber(count)} ${count === 1 ? noun : plural}`;
}

/** Return `first - second` at the precision of the scores, or null if either is missing. */
function subtractScores(first, second) {
  return first == null || second == null ? null : Math.round((first - second) * 1e10) / 1e10;
}
