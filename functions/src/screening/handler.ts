import { change } from '../ledger/change.ts';
import { cutText } from '../ledger/context.ts';
import { ref } from '../ledger/documents.ts';
import { bodyJson, servePost } from '../platform/http.ts';
import { openKeys } from '../platform/sealed-keys.ts';
import { parseOrRefuse } from '../protocol/errors.ts';
import { type ScreenedContent, type ScreenReply, ScreenRequest } from '../protocol/judgement.ts';
import { LIMITS } from '../protocol/limits.ts';
import { modeOf } from '../registry/agents.ts';
import { authenticate, type Caller } from '../registry/authenticate.ts';
import { blocks } from './armor.ts';
import { contentOf, digestOf } from './content.ts';
import { type Examined, examine } from './document.ts';

/** Room for the largest document in base64, or the largest text with its escapes. */
const REQUEST_BYTES = 2 * LIMITS.documentBytes;

export const screen = servePost('screen', async (http): Promise<ScreenReply> => {
  const caller = await authenticate(http, ['agent', 'operator']);
  const request = parseOrRefuse(ScreenRequest, await bodyJson(http, REQUEST_BYTES));
  const content = contentOf(request);
  const examined = await examine(caller, caller.setup.config, content);
  return record(caller, request, examined, digestOf(openKeys(content)));
});

/** The verdict is given only once it is in the ledger, where Sentinel will find it. */
function record(
  caller: Caller,
  request: ScreenRequest,
  examined: Examined,
  sha256: string,
): Promise<ScreenReply> {
  const { fleet, setup } = caller;
  const { text, reading, ...screening } = examined;
  const agent = caller.role === 'agent' ? caller.name : undefined;
  const agentRef = agent === undefined ? undefined : ref(fleet, 'agents', agent);
  const kept: ScreenedContent = {
    name: request.name,
    sha256,
    text: cutText(text),
    reading: reading && {
      ...reading,
      addressedToProcessor: reading.addressedToProcessor.map((words) => cutText(words, 4000)),
    },
  };
  return change(
    { fleet, runId: request.runId },
    {
      reads: agentRef && [agentRef],
      apply(draft) {
        draft.refuseIfFull();
        const mode = agentRef && modeOf(caller.name, { agent: draft.get(agentRef), setup });
        const blocked = mode !== 'shadow' && blocks(setup.config.screening, screening.verdict);
        const data = {
          ...screening,
          blocked,
          ...(request.tool && { tool: request.tool }),
          ...(agent && { agent }),
        };
        draft.append({ kind: 'screened', by: caller.id, data, payload: draft.keep(kept) });
        return { ...screening, blocked, reading: blocked ? undefined : reading };
      },
    },
  );
}
