import type { ReactNode } from "react";

import { Icon } from "./Icon";

export type Tone = "good" | "warning" | "critical" | "info" | "repair" | "unknown";

/** A state as a word. Each tone has its own shape too, so that none depends on colour. Without a tone, a tag. */
export function Badge({ tone, children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {tone && <Icon name={tone} />}
      {children}
    </span>
  );
}

interface NoticeProps {
  tone: Tone;
  /** Makes it a landmark that is not read out on each change, for a lasting state whose text ticks. */
  label?: string;
  children: ReactNode;
}

export function Notice({ tone, label, children }: NoticeProps) {
  const live = tone === "critical" ? "alert" : "status";
  return (
    <div className="notice" data-tone={tone} role={label ? "region" : live} aria-label={label}>
      <Icon name={tone} />
      <div>{children}</div>
    </div>
  );
}
