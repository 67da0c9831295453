// Stands before an emulator, to answer as the real service is documented to where the emulator does not.
import { type LoopbackServer, listen, sendJson } from '../../scripts/stack/loopback.ts';

export interface Asked {
  method: string;
  /** With its query. */
  path: string;
  body: string;
}

export interface Answer {
  status: number;
  body: unknown;
  headers?: Record<string, string>;
}

/** Asks the emulator, with the same credentials: the request as it came, or with changes. */
export type Forward = (changes?: Partial<Asked>) => Promise<Answer>;

export function startFront(
  to: string,
  answer: (asked: Asked, forward: Forward) => Promise<Answer>,
): Promise<LoopbackServer> {
  return listen(async ({ method = 'GET', url: path = '/', headers }, bytes, response) => {
    const asked = { method, path, body: String(bytes) };
    const forward: Forward = async (changes) => {
      const { method, path, body } = { ...asked, ...changes };
      const { authorization = '', 'content-type': type = 'application/json' } = headers;
      const reply = await fetch(to + path, {
        method,
        body: body || undefined,
        headers: { authorization, 'content-type': type },
      });
      const text = await reply.text();
      return { status: reply.status, body: text ? JSON.parse(text) : null };
    };
    const { status, body, headers: more } = await answer(asked, forward);
    sendJson(response, status, body, more);
  });
}
