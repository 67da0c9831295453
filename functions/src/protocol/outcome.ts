// A failed call is never undone, so `failed` needs evidence that nothing happened. All else is `unknown`.

/** The outcome of a call that did not succeed. */
export type Failure = 'failed' | 'unknown';

/** The request never left. */
export const NOT_SENT = [
  ...['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT', 'ERR_INVALID_URL'],
  ...['CERT_HAS_EXPIRED', 'CERT_NOT_YET_VALID', 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ...['DEPTH_ZERO_SELF_SIGNED_CERT', 'SELF_SIGNED_CERT_IN_CHAIN'],
  ...['UNABLE_TO_GET_ISSUER_CERT_LOCALLY', 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'],
];

/** A 4xx is a refusal, but for the two with which gateways say that somebody stopped waiting. */
export function outcomeOfStatus(status: number): Failure {
  return status >= 400 && status < 500 && status !== 408 && status !== 499 ? 'failed' : 'unknown';
}

/** Reads an error's class, status and code, or else its causes. Its words are no evidence. */
export function outcomeOfThrow(error: unknown, depth = 8): Failure {
  if (typeof error !== 'object' || error === null || depth === 0) return 'unknown';
  const { name, code, response, $metadata, cause, errors } = error as Record<string, unknown>;
  if (name === 'NoEffect' || name === 'Conflict') return 'failed';
  if (name === 'OutcomeUnknown') return 'unknown';
  const statuses = [error, response, $metadata].flatMap(statusesOf);
  if (statuses.length > 0) return allFailed(statuses.map(outcomeOfStatus));
  if (typeof code === 'string' && NOT_SENT.includes(code)) return 'failed';
  // A list of errors says nothing of the parts that went through.
  return Array.isArray(errors) ? 'unknown' : outcomeOfThrow(cause, depth - 1);
}

function statusesOf(part: unknown): number[] {
  const { status, statusCode, httpStatusCode } = Object(part);
  return [status, statusCode, httpStatusCode].filter((one) => typeof one === 'number');
}

function allFailed(outcomes: Failure[]): Failure {
  return outcomes.includes('unknown') ? 'unknown' : 'failed';
}

/** The server wants some arguments repeated as headers, and has not run the tool. */
export const HEADER_MISMATCH = -32020;

/** JSON-RPC's parse error, invalid request, unknown method and invalid parameters. */
const RPC_REFUSALS = [-32700, -32600, -32601, -32602, HEADER_MISMATCH];

/** For a JSON-RPC error in answer to MCP's `tools/call`. */
export function outcomeOfRpcError({ code, message }: { code: number; message: string }): Failure {
  return RPC_REFUSALS.includes(code) && !isAboutOutput(message) ? 'failed' : 'unknown';
}

/** MCP's SDKs also say "invalid parameters" of a result that broke its schema, after the tool has run. */
export function isAboutOutput(message: string): boolean {
  return /output (validation|schema)|structured ?content|invalid (\S+ )?result/i.test(message);
}

/**
 * For the text of an MCP result with `isError`, which is how a server tells of any exception. Only the words of
 * the official SDKs for a tool that they never started count. Further on, or of another tool, those may be
 * quoted from a later step.
 */
export function outcomeOfToolError(text: string, tool: string): Failure {
  const said = text.replace(/^MCP error -3260[12]: /, '');
  const neverStarted =
    [`Tool ${tool} not found`, `Tool ${tool} disabled`, `Unknown tool: ${tool}`].includes(said) ||
    said.startsWith(`Input validation error: Invalid arguments for tool ${tool}:`) ||
    /^Input validation error: (?!Invalid arguments for tool )/.test(said) ||
    said
      .replace(/: \d+ validation errors? for /, ': ')
      .startsWith(`Error executing tool ${tool}: ${tool}Arguments\n`);
  return neverStarted ? 'failed' : 'unknown';
}

/** An MCP server has only accepted the call, and runs it as a task. */
export function isTask(reply: { resultType?: unknown; task?: unknown }): boolean {
  return reply.resultType === 'task' || typeof Object(reply.task).taskId === 'string';
}
