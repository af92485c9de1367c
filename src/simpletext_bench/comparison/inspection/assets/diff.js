// Differences by token. The page computes them on demand, because any two texts of an item can be compared.

const TOKEN_PATTERN = new RegExp(summary.tokenPattern, "gu"); // as in the run report
const MAX_DIFF_TOKENS = 20_000; // per text; memory grows with the product of the two lengths

/** Return the tokens of `text`, each with its leading white space. */
function splitTokens(text) {
  return text.match(TOKEN_PATTERN) ?? [];
}

/** Return the index pairs of a longest common subsequence, by Hyyrö's bit-parallel algorithm. */
function findCommonSubsequence(before, after) {
  const masks = new Map();
  before.forEach((token, index) => masks.set(token, (masks.get(token) ?? 0n) | (1n << BigInt(index))));
  const allBits = (1n << BigInt(before.length)) - 1n;
  let row = allBits;
  const rows = after.map((token) => {
    const matches = row & (masks.get(token) ?? 0n);
    return (row = ((row + matches) | (row - matches)) & allBits);
  });
  const isSet = (rowIndex, bitIndex) => ((rows[rowIndex] >> BigInt(bitIndex)) & 1n) === 1n;
  const pairs = [];
  for (let beforeIndex = before.length - 1, afterIndex = after.length - 1; beforeIndex >= 0 && afterIndex >= 0; ) {
    if (before[beforeIndex] === after[afterIndex] && pairs.at(-1)?.[0] === beforeIndex + 1 && pairs.at(-1)[1] === afterIndex + 1) {
      pairs.push([beforeIndex--, afterIndex--]); // Extending a match is always optimal, and keeps phrases whole.
    } else if (isSet(afterIndex, beforeIndex)) beforeIndex--;
    else if (afterIndex > 0 && !isSet(afterIndex - 1, beforeIndex)) afterIndex--;
    else pairs.push([beforeIndex--, afterIndex--]);
  }
  return pairs.reverse();
}

/** Return the [mark, text] spans that turn `before` into `after` and their edit count, or null if a text is too long. */
function markDifferences(before, after) {
  const [oldTokens, newTokens] = [before, after].map(splitTokens);
  if (Math.max(oldTokens.length, newTokens.length) > MAX_DIFF_TOKENS) return null;
  // Reversed, so that the backward trace matches the earliest tokens.
  const [oldKeys, newKeys] = [oldTokens, newTokens].map((tokens) => tokens.map((token) => token.trimStart()).reverse());
  const pairs = findCommonSubsequence(oldKeys, newKeys)
    .map(([oldIndex, newIndex]) => [oldKeys.length - 1 - oldIndex, newKeys.length - 1 - newIndex])
    .reverse();
  const spans = [];
  const appendSpan = (mark, text) => {
    if (spans.at(-1)?.[0] === mark) spans.at(-1)[1] += text;
    else if (text) spans.push([mark, text]);
  };
  let [oldOffset, newOffset] = [0, 0];
  for (const [oldIndex, newIndex] of [...pairs, [oldTokens.length, newTokens.length]]) {
    const deleted = oldTokens.slice(oldOffset, oldIndex).join("");
    const added = newTokens.slice(newOffset, newIndex).join("");
    const following = added || (newTokens[newIndex] ?? "");
    const needsSpace = deleted && newOffset === 0 && (added || /^\s/.test(oldTokens[oldIndex] ?? "")) && !/^\s/.test(following);
    appendSpan("deleted", needsSpace ? `${deleted} ` : deleted);
    const addedWords = added.trimStart();
    appendSpan("", added.slice(0, added.length - addedWords.length));
    appendSpan("added", addedWords);
    appendSpan("", newTokens[newIndex] ?? "");
    [oldOffset, newOffset] = [oldIndex + 1, newIndex + 1];
  }
  return { spans, editCount: oldTokens.length + newTokens.length - 2 * pairs.length };
}
