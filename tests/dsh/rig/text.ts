/** `line 1;` to `line <count>;`, so that none is part of another. `changes` gives other text by line number. */
export const numberedLines = (count, changes = {}) =>
  Array.from({ length: count }, (_, index) => `${changes[index + 1] ?? `line ${index + 1};`}\n`).join('');

const NOUNS = ['order', 'invoice', 'account', 'shipment', 'customer', 'refund', 'ledger'];
const VERBS = ['load', 'validate', 'archive', 'reconcile', 'publish'];

function sourceFunction(index) {
  const noun = NOUNS[index % NOUNS.length];
  const verb = VERBS[index % VERBS.length];
  return `/** Tries to ${verb} each ${noun} of region ${index}. */
export async function ${verb}_${noun}_${index}(store, options = {}) {
  const results = [];
  for (const ${noun} of await store.list('${noun}', { region: ${index} })) {
    if (!${noun}.active) {
      continue;
    }
    results.push(await store.${verb}(${noun}, options));
  }
  return results;
}

`;
}

/** About `bytes` of code with the usual mix of unique and repeated lines, and `middle` half way down. */
export function sourceText(bytes, middle = '') {
  const functions = [];
  for (let size = 0; size < bytes; size += functions.at(-1).length) {
    functions.push(sourceFunction(functions.length));
  }
  return functions.toSpliced(functions.length >> 1, 0, middle).join('');
}
