import "./fleet.css";

import { Badge, type Tone } from "../ui/Badge";
import { Time } from "../ui/Time";

export interface TimelineEntry {
  time: number;
  source: string;
  tone?: Tone;
  text: string;
  /** As a machine wrote it. */
  raw?: boolean;
}

export function TimelineList({ entries }: { entries: TimelineEntry[] }) {
  return (
    <ol className="timeline">
      {entries.map(({ time, source, tone, text, raw }, index) => (
        <li key={index}>
          <Time at={time} exact />
          <Badge tone={tone}>{source}</Badge>
          <p className={raw ? "mono" : undefined}>{text}</p>
        </li>
      ))}
    </ol>
  );
}
