import { client, ifMatch } from "../../api/client";
import { readCluster } from "../../api/clusters";
import type { Cluster } from "../../api/types";

/** An address as binary digits: 32 of them, or 128 for IPv6. */
function bits(address: string): string {
  const binary = (parts: string[], radix: number, width: number) =>
    parts.map((part) => parseInt(part, radix).toString(2).padStart(width, "0")).join("");
  if (!address.includes(":")) return binary(address.split("."), 10, 8);
  const [head = "", tail = ""] = address
    .split("::")
    .map((half) => binary(half.split(":").filter(Boolean), 16, 16));
  return head + tail.padStart(128 - head.length, "0");
}

function covers(range: string, address: string): boolean {
  const [network = "", length = "128"] = range.split("/");
  const [wanted, given] = [bits(network), bits(address)];
  return wanted.length === given.length && given.startsWith(wanted.slice(0, Number(length)));
}

export const allows = ({ allow = [] }: Cluster, address: string): boolean =>
  allow.some((range) => covers(range, address));

export async function allowAddress(id: string, address: string) {
  // The patch replaces the list, so start from the newest one.
  const { value: cluster, etag } = await readCluster(id);
  if (allows(cluster, address)) return;
  const body = { allow: [...(cluster.allow ?? []), address] };
  await client.PATCH("/api/clusters/{id}", { params: { path: { id } }, headers: ifMatch(etag), body });
}
