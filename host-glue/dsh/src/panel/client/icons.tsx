// Line icons on dsh's 16-pixel grid.

const PATHS = {
  shoal:
    'M6 4.5C8 1.6 12 1.6 14.5 4.5 12 7.4 8 7.4 6 4.5L3.8 2.8v3.4zM3.7 11.5c2-2.9 6-2.9 8.5 0-2.5 2.9-6.5 2.9-8.5 0L1.5 9.8v3.4z',
  created: 'M8 3.5v9M3.5 8h9',
  edited: 'M3 13l.7-3L11 2.7 13.3 5 6 12.3zM9.5 4.2l2.3 2.3',
  merged: 'M4 2.5v2C4 7.5 8 7 8 10v3.5M12 2.5v2C12 7.5 8 7 8 10M5.8 11.5L8 13.7l2.2-2.2',
  deleted: 'M3 4.5h10M6.5 2.5h3M4.5 4.5l.5 9h6l.5-9',
  renamed: 'M2.5 8h11M9.5 4l4 4-4 4',
  restored: 'M13 8a5 5 0 1 1-1.6-3.7L13 5.8M13 2.5v3.3H9.7',
  undone: 'M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H6',
  overwritten: 'M8 2.3L14 13H2zM8 6.5v3M8 11.2v.1',
  conflict: 'M4 4l8 8M12 4l-8 8',
  mail: 'M2.5 4h11v8.5h-11zM2.5 4.5L8 9l5.5-4.5',
  claimed: 'M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5',
  released: 'M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 4.8-1',
  held: 'M6 3.5v9M10 3.5v9',
  settled: 'M3 8.5l3.3 3.3L13 4.5',
  info: 'M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0zM8 7.5V11M8 5.2v.1',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, size = 14 }: { name: IconName; size?: number }) {
  return (
    <svg className="shoal-icon" width={size} height={size} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
