import { z } from 'zod';
import { sha256 } from '../platform/digest.ts';
import { isLocal, isLoopback, projectId } from '../platform/environment.ts';
import { signToken } from '../platform/tokens.ts';
import type { Json } from '../protocol/json.ts';
import { HOUR, LIMITS } from '../protocol/limits.ts';
import { markTagged, parseTagged, unmark } from '../protocol/long-number.ts';
import { outcomeOfStatus, outcomeOfThrow } from '../protocol/outcome.ts';
import { retryAfterMs } from '../protocol/retry-after.ts';
import { CALL_TOKEN_TYPE, type CallBody, type CallClaims, issuerOf } from '../protocol/signed-call.ts';
import { type ConnectorCall, type ConnectorType, type Outcome, rateLimited } from './connector.ts';

export const WebhookUrl = z.string().refine((text) => {
  const url = URL.parse(text);
  if (!url || url.username || url.password) return false;
  return url.protocol === 'https:' || (url.protocol === 'http:' && isLocal() && isLoopback(url.hostname));
}, 'must be an https URL with no password in it (or loopback, under the emulator)');

export const Receiver = z.strictObject({
  url: WebhookUrl,
  idempotent: z.boolean().default(false).describe('The receiver acts once for each idempotency key.'),
  keyHours: z.number().positive().default(24).describe('How long it remembers a key.'),
});
type Receiver = z.infer<typeof Receiver>;

export function keyMemoryMs({ idempotent, keyHours }: Receiver): number {
  return idempotent ? keyHours * HOUR : 0;
}

export const webhook: ConnectorType<Receiver> = {
  settings: Receiver,
  concurrency: 64,
  deduplicatesMs: keyMemoryMs,
  notice: (notice) => ({ tool: 'palinode.notice', args: { ...notice } }),
  async open({ url }, { fleet }) {
    const { Agent, request } = await import('undici');
    const dispatcher = new Agent({ maxResponseSize: LIMITS.requestBytes, headersTimeout: 0, bodyTimeout: 0 });
    return {
      close: () => dispatcher.close(),
      async call(call) {
        const { body, token } = signCall(call, { fleet, audience: url });
        const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` };
        try {
          const reply = await request(url, {
            method: 'POST',
            headers,
            body,
            dispatcher,
            signal: call.signal,
          });
          const text = await reply.body.text();
          const outcome = outcomeOf(reply.statusCode, text, reply.headers['retry-after']?.toString());
          // A proxy's own page, sent with a 200, would pass for a snapshot or for a trace.
          if (call.purpose === 'observe' && outcome.kind === 'succeeded' && outcome.result === text)
            return { kind: 'unknown', error: 'The reply to a read was not JSON.' };
          return outcome;
        } catch (error) {
          const { code } = error as { code?: unknown };
          return outcomeOfThrow({ code }) === 'failed'
            ? { kind: 'retry', error: `The receiver could not be reached (${code}).`, afterMs: 1000 }
            : { kind: 'unknown', error: 'The receiver gave no reply.' };
        }
      },
    };
  },
};

/** The token expires at the call's deadline, so a receiver that checks it never acts on a late request. */
export function signCall(
  { tool, args, actionId, idempotencyKey, expected, deadline }: ConnectorCall,
  { fleet, audience }: { fleet: string; audience: string },
): { body: string; token: string } {
  const body = unmark(markTagged({ tool, args, actionId, idempotencyKey, expected } satisfies CallBody));
  const claims: CallClaims = {
    iss: issuerOf(projectId(), fleet),
    aud: audience,
    fleet,
    bodySha256: sha256(body),
    iat: Math.floor(Date.now() / 1000),
    exp: Math.ceil(deadline / 1000),
  };
  return { body, token: signToken(CALL_TOKEN_TYPE, claims) };
}

function outcomeOf(status: number, text: string, retryAfter: string | undefined): Outcome {
  if (status >= 200 && status < 300) return { kind: 'succeeded', result: resultOf(text) };
  const error = `The receiver answered ${status}${text ? `: ${text}` : '.'}`;
  if (status === 412) return { kind: 'conflict', error };
  if (status === 429) return rateLimited(error, retryAfterMs(retryAfter, Date.now()));
  // A redirect is not followed, and may come after the receiver has acted.
  return { kind: outcomeOfStatus(status), error };
}

export function resultOf(text: string, prepare?: (json: Json) => Json): Json {
  try {
    return parseTagged(text || 'null', prepare);
  } catch {
    return text;
  }
}
