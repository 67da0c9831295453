import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';

export const READS_RAW_BODY = ['classify', 'intercept', 'receipt', 'execute', 'screen', 'api', 'a2a'];

/**
 * The Functions runtime inflates, holds and parses up to a gigabyte of body before the function sees who
 * sent it. It answers a malformed one itself, with a page that names no cause, and logs part of it.
 * A body with no type it leaves unread.
 */
export function leaveBodyRaw(request: IncomingMessage): void {
  delete request.headers['content-type'];
}

export function leaveBodiesRaw(): void {
  subscribe('http.server.request.start', (message) => {
    leaveBodyRaw((message as { request: IncomingMessage }).request);
  });
}
