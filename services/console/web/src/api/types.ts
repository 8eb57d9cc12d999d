/** Names for parts of the generated schema. They go by route, so a type that the server renames changes nothing here. */

import type { GetPath, GetResponse, JsonResponse } from "./client";
import type { paths } from "./schema";

type Item<Path extends GetPath> = GetResponse<Path> extends { items: (infer T)[] } ? T : never;

export type Session = GetResponse<"/api/session">;
export type Role = Session["role"];
export type Token = Item<"/api/tokens">;
export type AuditEntry = Item<"/api/audit">;

export type Customer = Item<"/api/customers">;
export type Cluster = Item<"/api/clusters">;
export type ClusterStatus = GetResponse<"/api/clusters/{id}/status">;
export type CoverageCheck = ClusterStatus["coverage"]["checks"][number];
export type Refusal = Item<"/api/refusals">;
export type Signal = Refusal["signal"];

export type FleetNode = Item<"/api/nodes">;
export type Health = FleetNode["health"];
export type MapNode = Item<"/api/health-map">;
export type NodeDetail = GetResponse<"/api/clusters/{id}/nodes/{node}">;
export type PoolVersions = Item<"/api/versions">;
export type GpuHistory = GetResponse<"/api/gpus/{uuid}">;

export type Incident = Item<"/api/incidents">;
export type IncidentDetail = GetResponse<"/api/incidents/{id}">;
export type Handover = GetResponse<"/api/handover">;
export type Severity = Incident["severity"];
export type Blame = Incident["blame"];
export type Episode = Incident["episodes"][number];
export type Correction = NonNullable<Incident["correction"]>;
export type Holder = Incident["blocks"]["pods"][number];
export type Trend = NonNullable<Incident["trend"]>;

export type NodeRepair = Item<"/api/repairs">;
export type RepairPhase = NodeRepair["phase"];
export type RepairAction = NonNullable<NodeRepair["action"]>;
export type RepairCommand = Item<"/api/repair-commands">;
export type RepairController = Item<"/api/repair-controllers">;
export type RepairPreview = GetResponse<"/api/clusters/{id}/repair-preview">;

export type Job = Item<"/api/jobs">;
export type JobName = Pick<Job, "cluster" | "namespace" | "name">;
export type Phase = Job["phase"];
export type Stall = GetResponse<"/api/jobs/stall">;
export type StallRecord = Item<"/api/jobs/stalls">;

export type Alert = Item<"/api/alerts">;
export type DeliveryFailure = Alert["undelivered"][number];
export type AlertHistoryEntry = Item<"/api/alert-history">;
export type Delivery = Item<"/api/deliveries">;
export type Silence = Item<"/api/silences">;
export type MaintenanceWindow = Item<"/api/maintenance-windows">;
export type Receiver = Item<"/api/receivers">;
export type Routing = GetResponse<"/api/routes">;
export type Applied = JsonResponse<paths["/api/alerting-config"]["post"]>;
export type Route = Routing["route"];
export type InhibitRule = NonNullable<Routing["inhibit_rules"]>[number];

export type RuleFile = Item<"/api/rules">;
export type RuleFileWithText = GetResponse<"/api/rules/{name}">;
export type Rule = RuleFile["groups"][number]["rules"][number];
export type RuleProblem = Rule["troubles"][number];
export type RulePreview = JsonResponse<paths["/api/rule-previews"]["post"]>;

export type Report = GetResponse<"/api/customers/{id}/report">;
export type Figures = Report["total"];
export type Maintenance = Item<"/api/maintenance">;
export type Usage = Item<"/api/usage">;
export type Cardinality = GetResponse<"/api/cardinality">;
export type Offender = GetResponse<"/api/worst">["nodes"][number];
