import "./dashboard.css";

import { useId, useState } from "react";

import { type Panel, type Section, widthOf } from "../panels/panel";
import { Badge } from "../ui/Badge";
import { Icon } from "../ui/Icon";
import { ChartView } from "./ChartView";
import { IncidentsView } from "./IncidentsView";
import { StateTimelineView } from "./StateTimelineView";
import { StatView } from "./StatView";
import { TableView } from "./TableView";
import { useVisible } from "./useVisible";
import type { DashboardView, PanelProps } from "./view";
import { XidsView } from "./XidsView";

export function Dashboard({ sections, view }: { sections: Section[]; view: DashboardView }) {
  return sections.map(({ title, panels }, index) => (
    <div key={title} className="stack">
      <h2 className={index === 0 ? "hidden" : "section-title"}>{title}</h2>
      <PanelGrid panels={panels} view={view} />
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
