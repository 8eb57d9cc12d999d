import type { Stall } from "../../api/types";
import { stallTone } from "../../fleet/badges";
import { dateTime, humanize, number, quantity } from "../../format";
import { Link } from "../../router/Link";
import { links } from "../../router/links";
import { Badge, type Tone } from "../../ui/Badge";
import { Card, DescriptionList } from "../../ui/Card";
import { CodeBlock } from "../../ui/CodeBlock";
import { Time } from "../../ui/Time";

const CAUSES: Record<Stall["verdict"], string> = {
  hardware: "hardware",
  fabric: "the fabric",
  storage: "storage",
  no_evidence: "nothing points at the infrastructure",
  too_little_data: "too little data to say why",
};

function headline({ stalled, state, verdict }: Stall): [string, Tone] {
  const isBlind = verdict === "too_little_data";
  if (!stalled)
    return isBlind
      ? ["Too little data to judge", "unknown"]
      : [humanize(state), state === "running" ? "good" : "info"];
  return [
    `${humanize(state)}${isBlind || verdict === "no_evidence" ? ":" : " by"} ${CAUSES[verdict]}`,
    stallTone(state),
  ];
}

export function StallVerdict({ cluster, stall }: { cluster: string; stall: Stall }) {
  const { node, gpu, rank, began_at, progress, evidence, stragglers, missing } = stall;
  const [title, tone] = headline(stall);
  const target = stall.source === "slurm" ? "sbatch" : "the pod template";
  const nodeLink = (name: string) => <Link to={links.node(cluster, name)}>{name}</Link>;
  const place = node && (
    <>
      {nodeLink(node)}
      {gpu != null && ` GPU ${gpu}`}
    </>
  );
  return (
    <div className={stall.stalled ? "split" : undefined}>
      <section className="card verdict" aria-label="Stall verdict" data-tone={tone}>
        <h2>{title}</h2>
        <p>{stall.summary}</p>
        {evidence.length > 0 && (
          <ol className="timeline" aria-label="Evidence">
            {evidence.map(({ time, node, text, incident }, index) => (
              <li key={index}>
                <Time at={time} exact />
                {node ? nodeLink(node) : <Badge>Whole job</Badge>}
                <p>
                  {text} {incident != null && <Link to={links.incident(incident)}>Incident #{incident}</Link>}
                </p>
              </li>
            ))}
          </ol>
        )}
        {stragglers.length > 0 && (
          <ul aria-label="Stragglers">
            {stragglers.map(({ node, gpu, since, speed }) => (
              <li key={`${node} ${gpu ?? ""}`}>
                {node}
                {gpu != null && ` GPU ${gpu}`} fell behind <Time at={since} />
                {speed != null && `, at ${quantity(speed, "ratio")} of its peers' clock`}
              </li>
            ))}
          </ul>
        )}
        {missing.map((gap) => (
          <small key={gap}>Not checked: {gap}</small>
        ))}
      </section>
      {stall.stalled && (
        <Card title={stall.state === "slowed" ? "The slowdown" : "The stall"}>
          <div className="stack">
            <DescriptionList
              items={[
                ["First to deviate", place && <p>{place}</p>],
                [
                  "Late or missing rank",
                  rank != null && (
                    <p>
                      Rank {rank} on {place}
                    </p>
                  ),
                ],
                ["Began", began_at && <Time at={began_at} />],
                ["Pace", progress != null && `${quantity(progress, "ratio")} of its usual`],
                ["Lost GPU-hours", `${number(stall.lost_gpu_hours)}, up to ${dateTime(stall.time)}`],
              ]}
            />
            {stall.exclude_snippet && (
              <details>
                <summary>Restart without this node</summary>
                <p className="muted">Add this to {target}.</p>
                <CodeBlock label={`Node exclusion for ${target}`} text={stall.exclude_snippet} />
              </details>
            )}
          </div>
        </Card>
      )}
    </div>
  );
}
