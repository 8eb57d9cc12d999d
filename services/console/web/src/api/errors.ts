export class ApiError extends Error {
  /** 0 when the server gave no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const isUnauthorized = (error: unknown): boolean => error instanceof ApiError && error.status === 401;

export const isTemporary = (error: unknown): boolean =>
  error instanceof ApiError && [0, 502, 503].includes(error.status);

/** The REST API and Prometheus's explain a failure in JSON, and Loki's and Tempo's in plain text. */
export async function errorOf(response: Response): Promise<ApiError> {
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const message = isJson ? ((await response.json()) as { error?: string }).error : await response.text();
  return new ApiError(response.status, message || `the server answered ${response.status}`);
}
