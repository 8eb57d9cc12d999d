import { type ComponentProps, useMemo, useState } from "react";

import { rankPeers } from "./outliers";
import type { Line } from "./plot";
import { TimeChart } from "./TimeChart";

type Props = ComponentProps<typeof TimeChart>;

/** More lines than this cannot be told apart. */
const MAX_LINES = 8;

/** A chart of GPUs or nodes. Of many, it draws the median, the outliers and those that the user adds. */
export function PeerChart(props: Props) {
  return props.lines.length > MAX_LINES ? <RankedChart {...props} /> : <TimeChart {...props} />;
}

function RankedChart({ lines, ...chart }: Props) {
  const { drawn, undrawn, others } = useMemo(() => rankPeers(lines), [lines]);
  const [added, setAdded] = useState<string[]>([]);
  // A job has thousands of GPUs and a dozen charts, so the list is drawn only when it is wanted.
  const [adding, setAdding] = useState(false);
  const shown = useMemo(
    () => [...drawn, ...added.flatMap((name) => lines.filter((line) => line.name === name))],
    [drawn, added, lines],
  );
  const options = (label: string, of: Line[]) => (
    <optgroup label={label}>
      {of.map(({ name }) => (
        <option key={name} disabled={added.includes(name)}>
          {name}
        </option>
      ))}
    </optgroup>
  );
  return (
    <>
      <TimeChart {...chart} lines={shown} />
      <div className="row chart-peers">
        {drawn.length === 1 && <span className="muted">None strays from the median.</span>}
        {undrawn.length > 0 && <span className="muted">Outliers not drawn: {undrawn.length}.</span>}
        {adding ? (
          <select
            aria-label={`Line to add to ${chart.label}`}
            autoFocus
            value=""
            onChange={({ target }) => setAdded([...added, target.value])}
          >
            <option value="">Choose a line</option>
            {undrawn.length > 0 && options("Outliers", undrawn)}
            {options("Others", others)}
          </select>
        ) : (
          <button className="quiet" onClick={() => setAdding(true)}>
            Add a line
          </button>
        )}
        {added.length > 0 && (
          <button className="quiet" onClick={() => setAdded([])}>
            Remove added lines
          </button>
        )}
      </div>
    </>
  );
}
