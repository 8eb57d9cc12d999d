import { humanize } from "../format";

const NAMES: Record<string, string> = { vbios: "VBIOS", nic_firmware: "NIC firmware" };

/** Such as "Driver", or "VBIOS of NVIDIA H100". */
export const componentName = ({ component, model }: { component: string; model: string }): string =>
  [NAMES[component] ?? humanize(component), model].filter(Boolean).join(" of ");
