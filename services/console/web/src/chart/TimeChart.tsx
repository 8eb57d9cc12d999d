import "uplot/dist/uPlot.min.css";
import "./chart.css";

import { useEffect, useMemo, useRef, useState } from "react";
import type uPlot from "uplot";

import { LAST_POINT_MS, stepMs, type TimeSpan } from "../api/prometheus";
import type { Resource } from "../api/resource";
import { dateTime, quantity, type Unit } from "../format";
import { Link } from "../router/Link";
import { links, spanParams } from "../router/links";
import { navigate } from "../router/navigation";
import { setSearchParams } from "../router/searchParams";
import { useTheme } from "../ui/theme";
import { align, type Annotation, colourName, createPlot, type Line } from "./plot";
import { spikeResource, spikeTime } from "./spike";

interface Props {
  label: string;
  lines: Line[];
  span: TimeSpan;
  unit?: Unit;
  height?: number;
  /** Counts, whose legend has their sum. */
  bars?: boolean;
  /** The time between points, if it is not that of `queryRange`. */
  step?: number;
  annotations?: Annotation[];
  /** Whose logs a drag opens, where the line itself does not say. */
  resource?: Resource;
  /** A drag narrows the time range, for a chart that is already above its logs. */
  zoom?: boolean;
}

const LEGEND_LINES = 12;
/** How far a live range may move on while its lines load. */
const LAG_MS = 60_000;

/** Dragging opens the logs of that time, from the node whose line spikes there. With Shift it zooms. */
export function TimeChart(props: Props) {
  const { label, lines, span, unit = "count", height = 150, bars = false, annotations, resource } = props;
  const step = props.step ?? stepMs(span);
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const shift = useRef(false);
  const latest = useRef(props);
  const [hover, setHover] = useState<{ index: number; line: number | null }>();
  const theme = useTheme();
  const data = useMemo(() => align(lines, step), [lines, step]);
  const styles = lines.map(colourName).join();

  useEffect(() => {
    latest.current = props;
  });
  useEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const created = createPlot(
      target,
      latest.current.lines,
      { unit, height, bars },
      {
        span: () => latest.current.span,
        annotations: () => latest.current.annotations ?? [],
        hover: (index, line) => setHover(index === null ? undefined : { index, line }),
        drag: (dragged) => {
          const { zoom, resource, lines } = latest.current;
          if (zoom || shift.current) setSearchParams({ ...spanParams(dragged) });
          else navigate(links.logs({ ...resource, ...spikeResource(lines, dragged) }, dragged));
        },
      },
    );
    plot.current = created;
    const observer = new ResizeObserver(() => created.setSize({ width: target.clientWidth, height }));
    observer.observe(target);
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [styles, unit, height, bars, theme]);
  useEffect(() => {
    plot.current?.setData(data);
  }, [data, span.start, span.end, annotations, styles, unit, height, bars, theme]);

  const hoveredTime = hover && data[0][hover.index];
  // Lines that stopped well before the end have no current value.
  const last = data[0].length - 1;
  const shown =
    hover?.index ?? ((data[0][last] ?? 0) >= span.end - LAST_POINT_MS - LAG_MS ? last : undefined);
  const valueOf = (index: number) => {
    if (bars && !hover) return lines[index]?.points.reduce((sum, [, count]) => sum + count, 0);
    return shown === undefined ? undefined : data[index + 1]?.[shown];
  };
  const listed = lines.map((line, index) => ({ line, index }));
  const legend = listed.filter(({ index }) => index < LEGEND_LINES || index === hover?.line);
  const peak = useMemo(() => {
    const time = spikeTime(lines, span);
    if (time === undefined) return undefined;
    const around = { start: time - 8 * step, end: time + 8 * step };
    return { around, resource: spikeResource(lines, around) };
  }, [lines, span, step]);
  return (
    <figure className="chart" aria-label={label}>
      <div
        ref={element}
        className="chart-plot"
        style={{ height }}
        onMouseDownCapture={(event) => (shift.current = event.shiftKey)}
      />
      {hoveredTime !== undefined && (
        <span className="chart-time">
          {dateTime(hoveredTime)} · drag to {props.zoom ? "zoom" : "open logs"}
        </span>
      )}
      <figcaption>
        <ul>
          {legend.map(({ line, index }) => (
            <li
              key={index}
              data-focused={index === hover?.line}
              onMouseEnter={() => plot.current?.setSeries(index + 1, { focus: true })}
              onMouseLeave={() => plot.current?.setSeries(null, { focus: true })}
            >
              <i style={{ background: `var(--${colourName(line, index)})` }} />
              <span>{line.name}</span> <b>{quantity(valueOf(index), unit)}</b>
            </li>
          ))}
          {lines.length > legend.length && <li>and {lines.length - legend.length} more</li>}
        </ul>
        {peak && !props.zoom && (
          // The same as a drag, for a keyboard or a finger.
          <Link
            className="chart-logs"
            aria-label={`Logs at spike of ${label}`}
            to={links.logs({ ...resource, ...peak.resource }, peak.around)}
          >
            Logs at spike
          </Link>
        )}
      </figcaption>
    </figure>
  );
}
