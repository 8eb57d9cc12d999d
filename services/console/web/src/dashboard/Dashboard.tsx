import "./dashboard.css";

import { useId, useState } from "react";

import { capacity, slurmNodes } from "../panels/gpuQueries";
import { type Panel, type Section, widthOf } from "../panels/panel";
import { Badge } from "../ui/Badge";
import { Icon } from "../ui/Icon";
import { ChartView } from "./ChartView";
import { IncidentsView } from "./IncidentsView";
import { StateTimelineView } from "./StateTimelineView";
import { StatView } from "./StatView";
import { TableView } from "./TableView";
import { usePanelQueries } from "./usePanelQueries";
import { useVisible } from "./useVisible";
import type { DashboardView, PanelProps } from "./view";
import { XidsView } from "./XidsView";

const SCHEDULERS = [`count(${capacity()})`, `count(${slurmNodes})`];

/** Whether a panel suits the scope's nodes. They are taken for Kubernetes' until Slurm shows. */
function useApplies(sections: Section[], view: DashboardView): (panel: Panel) => boolean {
  const matters = sections.some(({ panels }) => panels.some(({ scheduler }) => scheduler));
  const { data = [] } = usePanelQueries(SCHEDULERS, "instant", view, matters);
  const [kubernetes = false, slurm = false] = data.map((series) => series.length > 0);
  return ({ scheduler }) => !scheduler || (scheduler === "slurm" ? slurm : kubernetes || !slurm);
}

export function Dashboard({ sections, view }: { sections: Section[]; view: DashboardView }) {
  const applies = useApplies(sections, view);
  return sections.map(({ title, panels }, index) => (
    <div key={title} className="stack">
      <h2 className={index === 0 ? "hidden" : "section-title"}>{title}</h2>
      <PanelGrid panels={panels.filter(applies)} view={view} />
    </div>
  ));
}

export function PanelGrid({ panels, view }: { panels: Panel[]; view: DashboardView }) {
  return (
    <div className="panels">
      {panels.map((panel) => (
        <PanelFrame key={panel.title} panel={panel} view={view} />
      ))}
    </div>
  );
}

function PanelFrame({ panel, view }: { panel: Panel; view: DashboardView }) {
  const id = useId();
  const [element, visible] = useVisible<HTMLDivElement>();
  const [explained, setExplained] = useState(false);
  return (
    <div
      ref={element}
      className="card panel"
      role="group"
      aria-labelledby={id}
      data-kind={panel.kind}
      data-width={widthOf(panel)}
    >
      <div className="panel-head">
        <h3 id={id}>{panel.title}</h3>
        {panel.estimate && <Badge>Estimate</Badge>}
        <button
          className="quiet"
          aria-label={`About ${panel.title}`}
          aria-expanded={explained}
          title={panel.about}
          onClick={() => setExplained(!explained)}
        >
          <Icon name="info" />
        </button>
      </div>
      {explained && <p className="panel-about muted">{panel.about}</p>}
      <div className="panel-body">
        <PanelBody panel={panel} view={view} visible={visible} />
      </div>
    </div>
  );
}

function PanelBody({ panel, ...rest }: PanelProps<Panel>) {
  switch (panel.kind) {
    case "stat":
      return <StatView panel={panel} {...rest} />;
    case "chart":
      return <ChartView panel={panel} {...rest} />;
    case "states":
      return <StateTimelineView panel={panel} {...rest} />;
    case "table":
      return <TableView panel={panel} {...rest} />;
    case "xids":
      return <XidsView panel={panel} {...rest} />;
    case "incidents":
      return <IncidentsView panel={panel} {...rest} />;
  }
}
