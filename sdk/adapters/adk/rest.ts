// ADK's `RestApiTool` gives any reply's body as its result, and a lost reply as `{ error }`. So the status is
// taken from the `fetch` that it makes.
import { AsyncLocalStorage } from 'node:async_hooks';
import { outcomeOfStatus } from '../../../functions/src/protocol/outcome.ts';
import type { Ending } from '../../client/call.ts';
import { messageOf, outcomeOfThrow } from '../../client/failure.ts';

const NO_RESULT = 'Failed to execute API call';

const current = new AsyncLocalStorage<RestCall>();
let watching = 0;
let restore = (): void => undefined;

/** One call of a `RestApiTool`. */
export class RestCall {
  /** Of the last request, since any before it were for credentials. */
  fault: Ending | undefined;

  async run(perform: () => unknown): Promise<unknown> {
    if (watching++ === 0) restore = watchFetch();
    try {
      return await current.run(this, perform);
    } finally {
      if (--watching === 0) restore();
    }
  }

  ending(result: unknown): Ending {
    const { error } = Object(result);
    if (String(error).startsWith(NO_RESULT)) return this.fault ?? { outcome: 'unknown', error };
    if (!this.fault) return { outcome: 'succeeded', result };
    return { ...this.fault, error: `${this.fault.error}: ${messageOf(JSON.stringify(result))}` };
  }
}

/** Every request passes through unchanged. Gives the function that puts `fetch` back. */
function watchFetch(): () => void {
  const original = globalThis.fetch;
  const watched: typeof fetch = async (...request) => {
    const call = current.getStore();
    if (!call) return original(...request);
    const response = await original(...request).catch((error) => {
      call.fault = { outcome: outcomeOfThrow(error), error: messageOf(error) };
      throw error;
    });
    const { ok, status, redirected } = response;
    // A redirect may come after the service has acted.
    const outcome = redirected ? 'unknown' : outcomeOfStatus(status);
    call.fault = ok ? undefined : { outcome, error: `The API answered ${status}` };
    return response;
  };
  globalThis.fetch = watched;
  return () => {
    if (globalThis.fetch === watched) globalThis.fetch = original;
  };
}
