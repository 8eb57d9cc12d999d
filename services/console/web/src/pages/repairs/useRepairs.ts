import { POLL_MS, useGet } from "../../api/query";

/** Repairs, with the controllers that decide what may be asked of them, and what has been asked. */
export function useRepairs(place: { cluster?: string; customer?: string }, all: boolean) {
  const options = { pollMs: POLL_MS };
  return {
    repairs: useGet("/api/repairs", { query: { ...place, all } }, options),
    controllers: useGet("/api/repair-controllers", { query: place }, options),
    commands: useGet("/api/repair-commands", { query: place }, options),
  };
}
