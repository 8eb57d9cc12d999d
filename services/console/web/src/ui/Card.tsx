import { type ReactNode, useId } from "react";

interface CardProps {
  title: string;
  actions?: ReactNode;
  /** No padding, for a table. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, flush, className = "", children }: CardProps) {
  const id = useId();
  return (
    <section className={`card ${className}`} aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{title}</h2>
        {actions && <div className="row">{actions}</div>}
      </div>
      <div className={flush ? "card-body flush" : "card-body"}>{children}</div>
    </section>
  );
}

/** One figure. Put several in a `<div className="stats">`. */
export function Stat({ title, children, note }: { title: string; children: ReactNode; note?: ReactNode }) {
  return (
    <div className="stat card" role="group" aria-label={title}>
      <span className="muted">{title}</span>
      <strong>{children}</strong>
      {note && <span className="muted">{note}</span>}
    </div>
  );
}

/** Names and values. An item with no value is left out. */
export function DescriptionList({ items }: { items: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {items
        .filter(([, value]) => value != null && value !== false && value !== "")
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
