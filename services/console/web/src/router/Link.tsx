import type { ComponentProps } from "react";
import { Link as RouterLink } from "wouter";

import { type RangeOptions, withTimeRange } from "./navigation";
import { useSearchParams } from "./searchParams";

type Props = { to: string } & RangeOptions & Omit<ComponentProps<"a">, "href" | "ref">;

/** A link to a page, which carries the time range there. */
export function Link({ to, liveOnly, ...anchor }: Props) {
  return <RouterLink {...anchor} href={withTimeRange(to, useSearchParams(), { liveOnly })} />;
}
