import { useGet } from "./query";
import type { Cluster, Signal } from "./types";

export const SIGNALS = ["metrics", "logs", "events", "traces"] as const satisfies Signal[];

export const useClusterIds = (): string[] => useGet("/api/clusters").data?.items.map(({ id }) => id) ?? [];
export const useCustomerIds = (): string[] => useGet("/api/customers").data?.items.map(({ id }) => id) ?? [];

/** A cluster that names no customer belongs to the one with its own id. */
export const customerOf = ({ id, customer }: Cluster): string => customer ?? id;
