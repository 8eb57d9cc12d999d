import { useRef, useState } from "react";

/** Text to paste elsewhere. */
export function CodeBlock({ label, text }: { label: string; text: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<string>();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Browsers offer the clipboard only over HTTPS and on localhost.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome("Selected: press Ctrl+C");
    }
  };
  return (
    <div className="snippet">
      <pre ref={block} tabIndex={0} role="group" aria-label={label}>
        {text}
      </pre>
      <button
        type="button"
        aria-live="polite"
        onClick={() => void copy()}
        onBlur={() => setOutcome(undefined)}
      >
        {outcome ?? "Copy"}
        <span className="hidden"> {label}</span>
      </button>
    </div>
  );
}
