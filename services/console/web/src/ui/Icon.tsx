const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

/** Strokes on a grid of 16. */
const PATHS = {
  good: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  warning: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.1",
  critical: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4",
  info: `${RING}M8 7.5V11M8 5v.1`,
  unknown: `${RING}M6.2 6.4a1.8 1.8 0 1 1 2.6 1.6c-.5.3-.8.6-.8 1.2M8 11.3v.1`,
  repair: "M10.8 2a3.6 3.6 0 0 0-3.7 4.8L2 11.9 4.1 14l5.1-5.1A3.6 3.6 0 0 0 14 5.2l-2.2 2.1-2.4-.7-.7-2.4z",
  grid: "M2.5 2.5h4.3v4.3H2.5zM9.2 2.5h4.3v4.3H9.2zM2.5 9.2h4.3v4.3H2.5zM9.2 9.2h4.3v4.3H9.2z",
  server: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
  chip: "M4 4h8v8H4zM6.5 1.5V4M9.5 1.5V4M6.5 12v2.5M9.5 12v2.5M1.5 6.5H4M1.5 9.5H4M12 6.5h2.5M12 9.5h2.5",
  layers: "M8 2 1.8 5.3 8 8.6l6.2-3.3zM1.8 8.2 8 11.5l6.2-3.3M1.8 11 8 14.3l6.2-3.3",
  chart: "M2 2v12h12M4.5 10l2.7-3.5 2.3 2L13.5 4",
  lines: "M2.5 3.5h11M2.5 6.5h8M2.5 9.5h11M2.5 12.5h6",
  trace: "M2 3.5h7M4.5 6.5h8M6 9.5h4M9 12.5h5",
  bell: "M4 6.5a4 4 0 0 1 8 0c0 3.3 1.5 5 1.5 5h-11S4 9.8 4 6.5zM6.7 13.8h2.6",
  plus: "M8 3v10M3 8h10",
  sliders: "M2 4.5h12M2 11.5h12M5.5 2.5v4M10.5 9.5v4",
  file: "M3.5 1.75h6l3 3v9.5h-9zM6 8h4M6 11h4",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6.2a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6z",
  person: "M8 2.2a2.8 2.8 0 1 0 0 5.6 2.8 2.8 0 0 0 0-5.6zM2.8 14c.4-2.6 2.5-4 5.2-4s4.8 1.4 5.2 4",
  swap: "M2.5 5.2h11L10.8 2.5M13.5 10.8h-11l2.7 2.7",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3 14 14",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  close: "M4 4l8 8M12 4l-8 8",
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.6A6 6 0 0 1 6.4 2.5a6 6 0 1 0 7.1 7.1z",
};

export type IconName = keyof typeof PATHS;

/** Decoration: the text beside it carries the meaning. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}
