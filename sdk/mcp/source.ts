import { type JsonObject, own } from '../../functions/src/protocol/json.ts';
import { stringifyExactly } from '../../functions/src/protocol/long-number.ts';
import { outcomeOfToolError } from '../../functions/src/protocol/outcome.ts';
import type { CallBody } from '../../functions/src/protocol/signed-call.ts';
import { errorOf } from '../client/failure.ts';
import { digestOf } from '../client/plain.ts';
import type { Known } from '../client/registry.ts';
import { isUndo } from '../tools/is-undo.ts';
import type { CallTool } from '../tools/reads.ts';
import type { ToolSource } from '../tools/source.ts';
import { resultOf, textOf } from './messages.ts';
import { Files } from './servers/files.ts';
import { readFacts, restoreFacts } from './servers/memory.ts';
import { serverEnvironment, type Target, urlOf } from './target.ts';
import { tellsOfError } from './told-error.ts';

export interface McpServer {
  /** Gives the tool's reply, whether or not that is `isError`. */
  callTool(name: string, args: JsonObject): Promise<JsonObject>;
  toolNames(): Promise<string[]>;
}

/** An MCP server behind a worker connector, with the tools that the built-in manifests add to its own. */
export function mcpSource(connector: string, server: McpServer, target: Target): ToolSource {
  const call: CallTool = async (tool, args) => {
    const reply = await server.callTool(tool, args);
    if (!reply.isError) return resultOf(reply);
    const text = textOf(reply);
    throw errorOf(outcomeOfToolError(text, tool), text || `${tool} failed.`);
  };
  const isLocal = urlOf(target) === undefined;
  const files = new Files(call, isLocal);
  const added: Record<string, (given: CallBody) => Promise<unknown>> = {
    write_file: ({ args }) => files.writeFile(args),
    'palinode.remove_file': ({ args, actionId }) => files.removeFile(args, actionId),
    'palinode.ends_of_move': ({ args }) => files.endsOfMove(args),
    'palinode.folders': ({ args }) => files.folders(args),
    'palinode.files_in_folders': ({ args }) => files.filesInFolders(args),
    'palinode.remove_folders': ({ args }) => files.removeFolders(args),
    'palinode.facts': ({ args }) => readFacts(call, args),
    'palinode.restore_facts': ({ args }) => restoreFacts(call, args),
  };
  return {
    connector,
    // A server's state can depend on its folder and its variables, as well as on its command.
    place: digestOf([...target], isLocal ? [process.cwd(), serverEnvironment()] : null),
    async perform(given) {
      const result = await (own(added, given.tool)?.(given) ?? call(given.tool, given.args));
      if (isUndo(given) && tellsOfError(result)) throw errorOf('unknown', stringifyExactly(result));
      return result;
    },
    isRead: (tool) =>
      ['palinode.ends_of_move', 'palinode.folders', 'palinode.files_in_folders', 'palinode.facts'].includes(
        tool,
      ),
    resolve: (args) => files.resolve(args),
  };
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
