// The embedded data. page.py concatenates the script files into one module, in which they share a scope.
//
// Each block is gzipped JSON in Base64, as page_data.py builds it:
// - "summary": the runs with their scores and flags, and the facets and quantities. Items are identified by index.
// - "items-N": the texts of `itemsPerBlock` items. A column is a list of [label, spans], and a span is [mark, text].
// - "ngrams": the n-gram errors, by reference set, error type and order.
// A set of items is stored as the differences between its sorted indices.

const blockCache = new Map();

/** Decode Base64. `Uint8Array.fromBase64` is missing from browsers before late 2025. */
function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

/** Return the value of the gzipped JSON `bytes`. Reading the stream directly takes less time than `Response.json`. */
async function parseGzippedJson(bytes) {
  const { writable, readable } = new DecompressionStream("gzip");
  const [writer, reader, decoder] = [writable.getWriter(), readable.getReader(), new TextDecoder()];
  writer.write(bytes);
  writer.close();
  let text = "";
  // The JSON is ASCII, so no character spans two chunks.
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) text += decoder.decode(chunk.value);
  return JSON.parse(text);
}

function loadBlock(name) {
  if (!blockCache.has(name)) {
    blockCache.set(name, parseGzippedJson(decodeBase64(document.getElementById(`block-${name}`).textContent)));
  }
  return blockCache.get(name);
}

const summary = await loadBlock("summary");
const { runs, itemIds } = summary;
const allIndices = [...itemIds.keys()];
const blockCount = Math.ceil(itemIds.length / summary.itemsPerBlock);

async function loadItem(index) {
  return (await loadBlock(`items-${Math.floor(index / summary.itemsPerBlock)}`))[index % summary.itemsPerBlock];
}

async function loadAllItems() {
  return (await Promise.all(Array.from({ length: blockCount }, (_, index) => loadBlock(`items-${index}`)))).flat();
}

/** Decode the item blocks while the browser is idle, so that the first search need not. */
function preloadItems(blockIndex = 0) {
  if (blockIndex === blockCount) return;
  const schedule = window.requestIdleCallback ?? setTimeout;
  schedule(() => loadBlock(`items-${blockIndex}`).then(() => preloadItems(blockIndex + 1)));
}

function decodeIndices(differences) {
  let index = 0;
  return differences.map((difference) => (index += difference));
}

for (const flag of runs.flatMap((run) => run.flags)) flag.items = new Set(decodeIndices(flag.items));
for (const value of summary.facets.flatMap((facet) => facet.values)) value.items = decodeIndices(value.items);

function getItemScores(run, key) {
  return run.itemScores[key] ?? itemIds.map(() => null);
}

function joinSpans(spans) {
  return spans.length === 1 ? spans[0][1] : spans.map(([, text]) => text).join("");
}
