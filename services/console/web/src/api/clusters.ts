import { client, tagged } from "./client";
import { useGet } from "./query";
import type { Cluster, Signal } from "./types";

export const SIGNALS = ["metrics", "logs", "events", "traces"] as const satisfies Signal[];

export const useClusterIds = (): string[] => useGet("/api/clusters").data?.items.map(({ id }) => id) ?? [];
export const useCustomerIds = (): string[] => useGet("/api/customers").data?.items.map(({ id }) => id) ?? [];

export const readCluster = (id: string) =>
  tagged(client.GET("/api/clusters/{id}", { params: { path: { id } } }));
export const readCustomer = (id: string) =>
  tagged(client.GET("/api/customers/{id}", { params: { path: { id } } }));

/** A cluster that names no customer belongs to the one with its own id. */
export const customerOf = ({ id, customer }: Cluster): string => customer ?? id;
