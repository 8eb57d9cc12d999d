import { client, dataOf } from "../../api/client";
import { useApiQuery } from "../../api/query";
import { number, plural } from "../../format";
import { Notice } from "../../ui/Badge";
import { Chips } from "../../ui/KeyValueList";
import { useDebounced } from "../../ui/useDebounced";
import { AlertSeverity, summaryOf } from "./badges";

const TYPING_PAUSE_MS = 300;
const LISTED = 5;

/** The matchers as the server understands them, and the alerts that they would mute now. */
export function SilencePreview({ matchers }: { matchers: string[] }) {
  const typed = matchers.join("\n");
  const asked = useDebounced(typed, TYPING_PAUSE_MS);
  const { data, error, loading } = useApiQuery(["silence preview", asked], (signal) =>
    dataOf(client.POST("/api/silence-previews", { body: { matchers: asked.split("\n") }, signal })),
  );
  // The last answer stays while the next is on its way, and must not pass for these matchers'.
  const isCurrent = asked === typed && !loading;
  return (
    <div className="stack tight" role="group" aria-label="What it matches" aria-live="polite">
      {!isCurrent && <p className="muted">Checking what it matches…</p>}
      {isCurrent && error && <Notice tone="warning">{error.message}</Notice>}
      {isCurrent && !error && data && (
        <>
          <p>
            Understood as <Chips items={data.matchers} />
          </p>
          {data.total === 0 ? (
            <Notice tone="warning">
              It matches no alert now. Check the names and values, unless it is for alerts that are still to
              come.
            </Notice>
          ) : (
            <strong>It matches {plural(data.total, "alert")} now.</strong>
          )}
          {data.alerts.slice(0, LISTED).map((alert) => (
            <p key={alert.id}>
              <AlertSeverity alert={alert} /> {summaryOf(alert)}
            </p>
          ))}
          {data.total > LISTED && <p className="muted">And {number(data.total - LISTED)} more.</p>}
        </>
      )}
    </div>
  );
}
