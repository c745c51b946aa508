// Output for the demo and the benchmarks.

const BAR_WIDTH = 24;

/** Redraws one line on a terminal. Elsewhere it prints the label, then a dot for each step. */
export function progress(label, done, total) {
  const end = done === total ? '\n' : '';
  const bar = '#'.repeat(Math.round((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '.');
  const plain = done === 0 ? `${label} ` : '.';
  process.stderr.write((process.stderr.isTTY ? `\r${label} [${bar}] ${done}/${total}` : plain) + end);
}

/** The first column is aligned left, and the others right. */
export function table(rows) {
  const cells = rows.map((row) => row.map(String));
  const widths = cells[0].map((_, column) => Math.max(...cells.map((row) => row[column].length)));
  const align = (cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]));
  return cells.map((row) => `  ${row.map(align).join('   ')}`).join('\n');
}

/** The first row is the heading. */
export function markdown([heading, ...rows]) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  return [line(heading), `|${'---|'.repeat(heading.length)}`, ...rows.map(line)].join('\n');
}
