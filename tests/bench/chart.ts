// Draws ratios to stock as one SVG: a row for each case, a panel for each disk, and a mark at each target.

const [LABEL_WIDTH, PANEL_WIDTH, GAP, ROW, TOP, MARGIN] = [270, 190, 16, 15, 78, 14];
/** A longer bar is cut, and its figure tells the rest. */
const RATIO_MAX = 2;
const FIGURE_WIDTH = 36;
const GROUP_GAP = 6;

// It paints its own background, since a page's theme need not be the one that the system prefers.
const STYLE = `
  svg { --page: #fff; --ink: #1f2328; --grid: #d1d9e0; --met: #0969da; --missed: #bc4c00; --free: #818b98 }
  @media (prefers-color-scheme: dark) {
    svg { --page: #0d1117; --ink: #e6edf3; --grid: #3d444d; --met: #4493f8; --missed: #f0883e; --free: #9198a1 }
  }
  text { font: 11px system-ui, sans-serif; fill: var(--ink) }
  .title { font-weight: 600; font-size: 12px }
  .end { text-anchor: end }
  .middle { text-anchor: middle }
  ${['page', 'ink', 'grid', 'met', 'missed', 'free'].map((name) => `.${name} { fill: var(--${name}) }`).join(' ')}`;

const box = (style, x, y, width, height) =>
  `<rect class="${style}" x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${height}"/>`;
const label = (style, x, y, text) => `<text class="${style}" x="${x.toFixed(1)}" y="${y}">${text}</text>`;
const length = (ratio) => (Math.min(ratio, RATIO_MAX) / RATIO_MAX) * (PANEL_WIDTH - FIGURE_WIDTH);

/** Where each row stands, with room between those of different cases. */
function heights(names) {
  const caseOf = (name) => name?.split(',')[0];
  let y = TOP - ROW - GROUP_GAP;
  return new Map(
    names.map((name, at) => [name, (y += ROW + (caseOf(name) === caseOf(names[at - 1]) ? 0 : GROUP_GAP))]),
  );
}

function bar(left, y, { ratio, target }) {
  const style = !target ? 'free' : ratio <= target ? 'met' : 'missed';
  return [
    box(style, left, y + 3, length(ratio), ROW - 6),
    target ? box('ink', left + length(target) - 1, y + 1, 2, ROW - 2) : '',
    label('', left + length(Math.max(ratio, target ?? 0)) + 5, y + 11, ratio.toFixed(2)),
  ];
}

function legend() {
  const entries = { met: 'meets its target', missed: 'misses it', free: 'has none', ink: 'target' };
  return Object.entries(entries).flatMap(([style, text], at) => {
    const x = LABEL_WIDTH + 120 * at;
    return [
      style === 'ink' ? box(style, x + 12, 27, 2, 13) : box(style, x, 29, 14, 9),
      label('', x + 19, 37, text),
    ];
  });
}

/** Each row is `{ name, disk, ratio, target }`. */
export function chart(rows, disks) {
  const ys = heights([...new Set(rows.map((row) => row.name))]);
  const bottom = Math.max(...ys.values()) + ROW;
  const measured = Object.keys(disks).filter((disk) => rows.some((row) => row.disk === disk));
  const panels = measured.flatMap((disk, at) => {
    const left = LABEL_WIDTH + at * (PANEL_WIDTH + GAP);
    return [
      label('title', left, TOP - 20, disks[disk].label),
      ...[0, 1, RATIO_MAX].flatMap((ratio) => [
        box('grid', left + length(ratio) - 0.5, TOP - 2, 1, bottom - TOP + 4),
        label('middle', left + length(ratio), TOP - 6, ratio === 1 ? 'stock' : `${ratio}x`),
      ]),
      ...rows.filter((row) => row.disk === disk).flatMap((row) => bar(left, ys.get(row.name), row)),
    ];
  });
  const [width, height] = [LABEL_WIDTH + Object.keys(disks).length * (PANEL_WIDTH + GAP), bottom + MARGIN];
  const title = "Shoal's cost as a multiple of stock dsh's. Shorter is better.";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    `<title>${title}</title><style>${STYLE}</style>`,
    box('page', 0, 0, width, height),
    label('title', LABEL_WIDTH, 18, title),
    ...legend(),
    ...[...ys].map(([name, y]) => label('end', LABEL_WIDTH - 10, y + 11, name.replace(/, ms$/, ''))),
    ...panels,
    '</svg>\n',
  ].join('\n');
}
