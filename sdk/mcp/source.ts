import { z } from 'zod';
import { parseOrRefuse } from '../../functions/src/protocol/errors.ts';
import { type Json, JsonObject } from '../../functions/src/protocol/json.ts';
import type { CallBody } from '../../functions/src/protocol/signed-call.ts';
import type { Known } from '../client/registry.ts';
import type { ToolSource } from '../tools/source.ts';
import { resultOf, textOf } from './messages.ts';

export interface McpServer {
  /** Gives the tool's reply, whether or not that is `isError`. */
  callTool(name: string, args: JsonObject): Promise<JsonObject>;
  toolNames(): Promise<string[]>;
}

/** `absent` is how the server's error begins when there is no such thing. */
const Look = z.object({ tool: z.string(), absent: z.string().min(1) });
const Read = Look.extend({ args: JsonObject });
const Exists = Look.extend({ each: z.record(z.string(), JsonObject) });

/** An MCP server behind a worker connector. */
export function mcpSource(connector: string, server: McpServer): ToolSource {
  async function call(tool: string, args: JsonObject, absent?: string): Promise<Json> {
    const reply = await server.callTool(tool, args);
    if (!reply.isError) return resultOf(reply);
    const text = textOf(reply);
    // Only at the start, since the rest of an error may quote a name that the agent chose.
    if (absent && text.replace(/^Error: /, '').startsWith(absent)) return null;
    throw new Error(text || `${tool} failed.`);
  }

  async function perform({ tool, args }: CallBody): Promise<Json> {
    if (tool === 'palinode.read') {
      const read = parseOrRefuse(Read, args);
      return call(read.tool, read.args, read.absent);
    }
    if (tool !== 'palinode.exists') return call(tool, args);
    const { tool: reader, each, absent } = parseOrRefuse(Exists, args);
    const found = Object.entries(each).map(async ([name, given]) => [
      name,
      (await call(reader, given, absent)) !== null,
    ]);
    return Object.fromEntries(await Promise.all(found));
  }

  return { connector, perform, isRead: (tool) => tool === 'palinode.read' || tool === 'palinode.exists' };
}

/** The name in the configuration of one of a connector's tools. */
export function registeredName(
  known: Known | undefined,
  connector: string | undefined,
  name: string,
): string {
  const found = known?.registry.tools.find(
    (tool) => connector !== undefined && tool.connector === connector && (tool.calls ?? tool.name) === name,
  );
  return found?.name ?? name;
}
