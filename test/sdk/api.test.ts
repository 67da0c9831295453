import * as fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { jsonBytes } from '../../functions/src/protocol/json.ts';
import { createApi } from '../../sdk/api.ts';
import { keep, toJson } from '../../sdk/client/plain.ts';

/** An API whose replies are these, in turn. */
function answering(...replies) {
  const fetch = vi.fn(async () => {
    const [status, body, headers] = replies.shift();
    return new Response(typeof body === 'string' ? body : JSON.stringify(body), { status, headers });
  });
  return { fetch, api: createApi({ url: 'https://palinode.example/', key: 'k', fetch }) };
}
const error = (code) => ({ error: { code, message: code } });

describe('the API caller', () => {
  it.each([429, 503])('obeys the Retry-After of a %i', async (status) => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const { api, fetch } = answering([status, error('later'), { 'retry-after': '7' }], [200, { fleet: 'f' }]);
    const reply = api.call('status');
    await vi.advanceTimersByTimeAsync(6999);
    expect(fetch).toHaveBeenCalledOnce();
    await vi.advanceTimersByTimeAsync(1);
    expect(await reply).toEqual({ fleet: 'f' });
  });

  it('hands over a Retry-After that is too long to wait for', async () => {
    const { api } = answering([429, error('rate_limited'), { 'retry-after': '3600' }]);
    await expect(api.call('status')).rejects.toMatchObject({ status: 429, retryAfterMs: 3_600_000 });
  });

  it('never repeats a POST that may have acted', async () => {
    const { api, fetch } = answering([500, error('internal')]);
    await expect(api.call('createKey', { input: { agent: 'a' } })).rejects.toMatchObject({
      code: 'internal',
    });
    expect(fetch).toHaveBeenCalledOnce();
  });

  it('keeps an id inside its segment, and follows pages', async () => {
    const { api, fetch } = answering([200, { next: 'a&b' }], [200, { next: null }]);
    await Array.fromAsync(api.pages('getRun', { id: '../keys?$&', input: { limit: 1 } }));
    expect(fetch.mock.lastCall[0]).toBe(
      'https://palinode.example/api/runs/..%2Fkeys%3F%24%26?limit=1&after=a%26b',
    );
    await expect(api.call('getRun', { id: '..' })).rejects.toMatchObject({ code: 'invalid_request' });
  });

  it('says when something else answers, and never quotes a key', async () => {
    await expect(answering([200, '<html>']).api.call('status')).rejects.toMatchObject({ code: 'bad_reply' });
    const refusal = await createApi({ url: 'https://palinode.example', key: 'sec\nret' })
      .call('status')
      .catch(String);
    expect(refusal).toMatch(/^ApiError: The key holds(?!.*sec)/s);
  });
});

describe('what is kept of a value', () => {
  it('fits its limit, and is the value itself where that fits', async () => {
    const fits = (value, limit) => {
      const kept = keep(value, limit);
      expect(jsonBytes(kept)).toBeLessThanOrEqual(limit);
      if (jsonBytes(value) <= limit) expect(JSON.stringify(kept)).toBe(JSON.stringify(value));
    };
    await fc.assert(
      fc.property(fc.jsonValue({ depthSize: 'medium' }), fc.integer({ min: 32, max: 400 }), fits),
      {
        seed: 1,
      },
    );
  });
});

it('copies any value as JSON would, and shares no object with it', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.dictionary(fc.string(), fc.string()), fc.anything({ withDate: true })),
      (value) => {
        const copy = toJson(value);
        expect(copy).toStrictEqual(JSON.parse(JSON.stringify(value) ?? 'null'));
        if (typeof copy === 'object' && copy) expect(copy).not.toBe(value);
      },
    ),
    { seed: 1 },
  );
});
