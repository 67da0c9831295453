import {
  type CallToolRequestParams,
  type CallToolResult,
  Client,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Tool,
} from '@modelcontextprotocol/client';
import { exactFetch } from '../../protocol/exact-fetch.ts';
import type { Json } from '../../protocol/json.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { markTagged, stringifyExactly } from '../../protocol/long-number.ts';
import {
  HEADER_MISMATCH,
  isAboutOutput,
  isTask,
  outcomeOfRpcError,
  outcomeOfStatus,
  outcomeOfToolError,
} from '../../protocol/outcome.ts';
import { retryAfterMs } from '../../protocol/retry-after.ts';
import { escaped, untagged } from '../../protocol/values.ts';
import { type Connector, type ConnectorHome, rateLimited } from '../connector.ts';
import { conflict, connectorOf, Ended, fail, fetchWithin, type Mishap, type ToolCall } from '../tools.ts';
import { resultOf } from '../webhook.ts';
import type { Settings } from './index.ts';

const NOT_FINISHED =
  'The tool has not finished: it runs as a task, or asks for input that nobody is there to give.';

export async function openMcp(
  { url, tokenSecret, toolErrors }: Settings,
  home: ConnectorHome,
): Promise<Connector> {
  const token = tokenSecret && (await home.secret(tokenSecret));

  /** Each call has a connection of its own, so no session goes stale while an instance is idle. */
  async function callTool(call: ToolCall): Promise<Json> {
    // The client's errors leave out the headers.
    let limitedMs = 0;
    const overflow = new AbortController();
    const limitedFetch = async (input: string | URL, init: RequestInit): Promise<Response> => {
      const response = await fetchWithin(call)(input, init);
      if (response.status === 429) limitedMs = retryAfterMs(response.headers.get('retry-after'), Date.now());
      return new Response(response.body?.pipeThrough(atMost(LIMITS.requestBytes, overflow)), response);
    };
    const transport = new StreamableHTTPClientTransport(new URL(url), {
      requestInit: { redirect: 'manual', headers: token ? { authorization: `Bearer ${token}` } : {} },
      fetch: (input, init) => exactFetch(input, init, limitedFetch),
    });
    const client = new Client(
      { name: 'palinode', version: '1' },
      // Answering a request for input would send the call again.
      { versionNegotiation: { mode: 'auto' }, inputRequired: { autoFulfill: false } },
    );
    const within = {
      signal: AbortSignal.any([call.signal, overflow.signal]),
      timeout: Math.max(1, call.deadline - Date.now()),
    };
    const { tool: name, args, actionId, idempotencyKey, expected } = call;
    const _meta = {
      'palinode/actionId': actionId,
      'palinode/idempotencyKey': idempotencyKey,
      'palinode/expected': expected,
    };
    try {
      await client.connect(transport, within);
      if (call.purpose !== 'observe') call.commit();
      // The server knows no tags: it gets what rules and schemas saw, with a long number as a number.
      const params = untagged(JSON.parse(markTagged({ name, arguments: args, _meta })));
      const result = readResult(await send(client, params, within), call);
      // "Nothing was found" would pass for the trace of a call that never landed.
      if (call.purpose === 'observe' && typeof result === 'string' && JSON.stringify(args).includes(actionId))
        fail("A read by the action's id must answer with an object, or with null.");
      return result;
    } catch (error) {
      if (overflow.signal.aborted) throw new Ended({ kind: 'unknown', error: 'The reply was over 8 MB.' });
      if (error instanceof SdkHttpError && error.status === 429)
        throw new Ended(rateLimited('The MCP server answered 429.', limitedMs));
      throw error;
    } finally {
      // A session that cannot be ended expires, and changes nothing about the call.
      await transport.terminateSession().catch(() => {});
      await client.close();
    }
  }

  function readResult(reply: CallToolResult, call: ToolCall): Json {
    const { content = [], structuredContent, isError, _meta } = reply;
    if (isTask(reply as object)) throw new Ended({ kind: 'unknown', error: NOT_FINISHED });
    const texts = content.flatMap((part) => (part.type === 'text' ? [part.text] : []));
    if (isError) {
      const said = texts.join('\n');
      const error = `The tool answered with an error: ${said}`;
      if (_meta?.['palinode/conflict'] === true) conflict(error);
      if (call.purpose === 'observe' || outcomeOfToolError(said, call.tool) === 'failed') fail(error);
      if (toolErrors === 'failed' && !isAboutOutput(said)) fail(error);
      throw new Ended({ kind: 'unknown', error, ended: true });
    }
    const isText = structuredContent === undefined && texts.length === content.length;
    const json = structuredContent === undefined ? content : structuredContent;
    return resultOf(isText ? texts.join('\n') : stringifyExactly(json), escaped);
  }

  return connectorOf({ name: 'The MCP server', tools: callTool, interpret, secrets: [token] });
}

/** Ends the call too, since the client would wait for a broken event stream to resume. */
function atMost(bytes: number, overflow: AbortController): TransformStream<Uint8Array, Uint8Array> {
  let room = bytes;
  return new TransformStream({
    transform(chunk, stream) {
      room -= chunk.length;
      if (room >= 0) return stream.enqueue(chunk);
      overflow.abort();
      stream.error(overflow.signal.reason);
    },
  });
}

/** The client is never told a tool's output schema. It would report a result that broke it as a refusal. */
async function send(
  client: Client,
  params: CallToolRequestParams,
  within: RequestOptions,
): Promise<CallToolResult> {
  const sendAs = (inputSchema: Tool['inputSchema']): Promise<CallToolResult> =>
    client.callTool(params, { ...within, toolDefinition: { name: params.name, inputSchema } });
  try {
    return await sendAs({ type: 'object' });
  } catch (error) {
    if (!(error instanceof ProtocolError) || error.code !== HEADER_MISMATCH) throw error;
    const { tools } = await client.listTools(undefined, within);
    return sendAs(tools.find(({ name }) => name === params.name)?.inputSchema ?? { type: 'object' });
  }
}

function interpret(thrown: unknown): Mishap | undefined {
  if (thrown instanceof SdkHttpError) {
    const { status } = thrown;
    return {
      kind: outcomeOfStatus(status),
      error: `The MCP server answered ${status}.`,
    };
  }
  if (thrown instanceof ProtocolError) {
    const error = `The MCP server answered ${thrown.code}: ${thrown.message}`;
    return { kind: outcomeOfRpcError(thrown), error };
  }
  if (thrown instanceof SdkError && thrown.code === SdkErrorCode.UnsupportedResultType) {
    return { kind: 'unknown', error: NOT_FINISHED };
  }
  return undefined;
}
