import type { ReactNode } from "react";

import { Notice } from "./Badge";

export function Loading() {
  return (
    <p className="loading" role="status" aria-busy>
      Loading…
    </p>
  );
}

/** Says what is absent, and in `children` what to do about it. */
export function EmptyState({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <div className="muted">{children}</div>}
    </div>
  );
}

export function ErrorMessage({ error, stale }: { error: Error; stale?: boolean }) {
  return (
    <Notice tone="critical">
      {stale && <strong>Out of date: </strong>}
      <span className="lines">{error.message}</span>
    </Notice>
  );
}
