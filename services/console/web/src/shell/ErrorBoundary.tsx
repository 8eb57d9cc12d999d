import { Component, type ReactNode } from "react";

import { Page } from "../ui/Page";
import { ErrorMessage } from "../ui/status";

/** Keeps the navigation when a page fails, as it does when an upgrade has replaced its files. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(thrown: unknown) {
    return { error: thrown instanceof Error ? thrown : new Error(String(thrown)) };
  }

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Page title="This page failed" actions={<button onClick={() => location.reload()}>Reload</button>}>
        <ErrorMessage error={this.state.error} />
      </Page>
    );
  }
}
