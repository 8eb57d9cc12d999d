import "./keyValueList.css";

/** Labels or attributes. */
export function KeyValueList({ pairs }: { pairs: Record<string, string> }) {
  return (
    <dl className="facts pairs">
      {Object.entries(pairs).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Labels as `name=value`, or null if there are none, which a `DescriptionList` leaves out. */
export function labelChips(labels: Record<string, string> = {}) {
  const items = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  return items.length > 0 ? <Chips items={items} /> : null;
}

/** Short pieces of code, such as matchers or address ranges. */
export function Chips({ items, none = "-" }: { items: string[]; none?: string }) {
  if (items.length === 0) return <span className="muted">{none}</span>;
  return (
    <span className="chips">
      {items.map((item, index) => (
        <code key={index}>{item}</code>
      ))}
    </span>
  );
}
