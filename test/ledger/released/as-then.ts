// Signed entries fix the stored fleet's times and its receiver's URL, so a process is taken back to them.
import { Socket } from 'node:net';

/** The URL in the stored configuration. No other server of a test goes by this name. */
export const STORED_URL = 'http://localhost/';

export function shiftClock(ms) {
  const { now } = Date;
  const shifted = () => now() + ms;
  globalThis.Date = new Proxy(Date, {
    construct: (real, args, target) => Reflect.construct(real, args.length > 0 ? args : [shifted()], target),
    get: (real, key) => (key === 'now' ? shifted : real[key]),
  });
}

/** Options for a served stack whose clock is shifted, and whose calls to `STORED_URL` reach `receiver`. */
export function asThen(receiver, shiftMs = 0) {
  const query = new URLSearchParams({ port: new URL(receiver.url).port, shiftMs: `${shiftMs}` });
  return { nodeArgs: ['--import', `${new URL('as-then.ts', import.meta.url)}?${query}`] };
}

const given = new URL(import.meta.url).searchParams;
if (given.has('port')) {
  shiftClock(Number(given.get('shiftMs')));
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...args) {
    const [options] = args.flat();
    if (options.host === new URL(STORED_URL).hostname)
      Object.assign(options, { host: '127.0.0.1', port: Number(given.get('port')) });
    return connect.apply(this, args);
  };
}
