/** Comparing takes time and memory for each pair of lines. Past this many, all of them count as changed. */
const MAX_PAIRS = 4_000_000;

/** The lines that went, after a `-`, and those that came, after a `+`. */
export function diffLines(before: string, after: string): string[] {
  const [old, now] = [before.split("\n"), after.split("\n")];
  let [row, column] = [0, 0];
  while (row < old.length && old[row] === now[row]) column = ++row;
  while (old.length > row && now.length > row && old.at(-1) === now.at(-1)) {
    old.pop();
    now.pop();
  }
  const [first, width] = [row, now.length - row + 1];
  const size = (old.length - first + 1) * width;
  // The length of the longest common subsequence of what follows each pair.
  const lengths = new Uint16Array(size > MAX_PAIRS ? 0 : size);
  const at = (i: number, j: number) => (i - first) * width + j - first;
  const common = (i: number, j: number) => lengths[at(i, j)] ?? 0;
  for (let i = old.length - 1; i >= first && lengths.length > 0; i--)
    for (let j = now.length - 1; j >= first; j--)
      lengths[at(i, j)] =
        old[i] === now[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1));

  const changes: string[] = [];
  while (row < old.length || column < now.length) {
    const [went, came] = [old[row], now[column]];
    if (went === came) [row, column] = [row + 1, column + 1];
    else if (came === undefined || (went !== undefined && common(row + 1, column) >= common(row, column + 1)))
      changes.push(`- ${old[row++] ?? ""}`);
    else changes.push(`+ ${now[column++] ?? ""}`);
  }
  return changes;
}

const TONES: Record<string, string> = { "-": "critical", "+": "good" };

export function Diff({ label, lines }: { label: string; lines: string[] }) {
  return (
    <pre className="diff" role="group" aria-label={label} tabIndex={0}>
      {lines.map((line, index) => (
        <span key={index} data-tone={TONES[line.charAt(0)]}>
          {line}
        </span>
      ))}
    </pre>
  );
}
