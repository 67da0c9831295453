import type { z } from 'zod';

/** Every error code of the public interface, with its HTTP status. A denial is not an error. */
export const ERROR_STATUS = {
  malformed_json: 400,
  invalid_request: 400,
  invalid_config: 400,
  lossy_number: 400,
  too_deep: 400,
  ticket_required: 400,
  unauthenticated: 401,
  invalid_capability: 401,
  forbidden: 403,
  self_approval: 403,
  not_found: 404,
  method_not_allowed: 405,
  call_conflict: 409,
  wrong_state: 409,
  plan_changed: 409,
  already_exists: 409,
  record_altered: 409,
  run_full: 409,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  misconfigured: 500,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;

/** An error whose message is safe to show to the caller. */
export class PalinodeError extends Error {
  override readonly name: string = 'PalinodeError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Checks `input`, or throws an error that names the path of each fault. */
export function parseOrRefuse<S extends z.ZodType>(
  schema: S,
  input: unknown,
  code: ErrorCode = 'invalid_request',
): z.output<S> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  throw new PalinodeError(code, describeIssues(parsed.error.issues).slice(0, 10).join('; '));
}

export function describeIssues(issues: readonly z.core.$ZodIssue[], under: PropertyKey[] = []): string[] {
  return issues.flatMap((issue) => {
    const path = [...under, ...issue.path];
    const nearest = issue.code === 'invalid_union' ? nearestBranch(issue.errors) : undefined;
    const inner = issue.code === 'invalid_key' ? issue.issues : nearest;
    const own = `${path.map(String).join('.') || 'body'}: ${issue.message}`;
    if (!inner) return [own];
    // A union that has been given a message of its own says what the choices are.
    const choices = nearest && issue.message !== 'Invalid input' ? [own] : [];
    return [...choices, ...describeIssues(inner, path)];
  });
}

/** Of a union's branches, the one that the input was meant for: the first whose type fitted, and its keys if any did. */
function nearestBranch(branches: z.core.$ZodIssue[][]): z.core.$ZodIssue[] | undefined {
  const wrongKind = (issue: z.core.$ZodIssue): boolean =>
    issue.path.length === 0 && (issue.code === 'invalid_type' || issue.code === 'invalid_value');
  const fitting = branches.filter((issues) => !issues.some(wrongKind));
  return fitting.find((issues) => issues.every(({ code }) => code !== 'unrecognized_keys')) ?? fitting[0];
}
