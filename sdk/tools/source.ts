import type { JsonObject } from '../../functions/src/protocol/json.ts';
import type { CallBody } from '../../functions/src/protocol/signed-call.ts';

/** What stands behind a connector: a set of own tools, or an MCP server. */
export interface ToolSource {
  readonly connector: string;
  /** Sources on one machine that give the same text see the same state. By default, those of one process do. */
  readonly place?: string;
  /** Gives the tool's result, or throws. A Date or a Buffer in the arguments is one again. */
  perform(call: CallBody): Promise<unknown>;
  /** A read is made afresh each time. Anything else is made once for each idempotency key. */
  isRead(tool: string): boolean;
  /** For a manifest that uses `args.real`: what the call's names lead to, such as the file behind a link. */
  resolve?(args: JsonObject): Promise<JsonObject | undefined>;
}
