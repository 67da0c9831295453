import { bodyJson, type HttpHandler, servePost } from '../platform/http.ts';
import { parseOrRefuse } from '../protocol/errors.ts';
import { ExecuteRequest, InterceptRequest, ReceiptRequest } from '../protocol/gate.ts';
import { authenticateAgent } from '../registry/authenticate.ts';
import { executeCall, interceptCall } from './gate.ts';
import { takeReceipt } from './receipt.ts';
import { asRecorded } from './repeated.ts';

export const intercept: HttpHandler = servePost('intercept', async (request) =>
  interceptCall(await authenticateAgent(request), parseOrRefuse(InterceptRequest, await bodyJson(request))),
);

export const execute: HttpHandler = servePost('execute', async (request) => {
  const caller = await authenticateAgent(request);
  return executeCall(
    caller,
    await asRecorded(caller, parseOrRefuse(ExecuteRequest, await bodyJson(request))),
  );
});

/** The call has already happened, so a receipt is refused neither for its size nor for a long number. */
export const receipt: HttpHandler = servePost('receipt', async (request) => {
  const caller = await authenticateAgent(request);
  return takeReceipt(
    caller,
    parseOrRefuse(ReceiptRequest, await bodyJson(request, Number.POSITIVE_INFINITY, 'keep')),
  );
});
