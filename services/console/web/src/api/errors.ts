export class ApiError extends Error {
  /** 0 when the server gave no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);

export const isUnauthorized = (error: unknown): boolean => hasStatus(error, 401);

export const isTemporary = (error: unknown): boolean => hasStatus(error, 0, 502, 503);

/** Somebody else has changed, or made, what a write was for. */
export const isConflict = (error: unknown): boolean => hasStatus(error, 412);

/** The REST API and Prometheus's explain a failure in JSON, and Loki's and Tempo's in plain text. */
async function explanation(response: Response): Promise<unknown> {
  const type = response.headers.get("Content-Type") ?? "";
  if (type.includes("json")) return ((await response.json()) as { error?: unknown }).error;
  // Anything else is a proxy's page.
  return type.startsWith("text/plain") ? response.text() : undefined;
}

export async function errorOf(response: Response): Promise<ApiError> {
  const { status } = response;
  const message = await explanation(response).catch(() => undefined);
  if (typeof message === "string" && message) return new ApiError(status, message);
  const isDown = [502, 503, 504].includes(status);
  return new ApiError(
    status,
    `${isDown ? "the server cannot be reached" : "the request failed"} (HTTP ${status})`,
  );
}
