/** Where telemetry comes from. */
export interface Resource {
  cluster?: string | null;
  node?: string | null;
  namespace?: string | null;
  pod?: string | null;
}
