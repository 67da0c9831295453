export type { ConfigInput } from '../functions/src/protocol/config.ts';
export type { ExecuteReply, ReceiptRequest } from '../functions/src/protocol/gate.ts';
export type { Json, JsonObject } from '../functions/src/protocol/json.ts';
export type { Manifest } from '../functions/src/protocol/manifest.ts';
export type { WorkOptions } from './adapters/agent-tools.ts';
export type { SuperviseOptions } from './adapters/guard.ts';
export { type Api, ApiError, type ApiOptions, createApi } from './api.ts';
export type { CallOptions, Started, Work } from './client/call.ts';
export { Conflict, NoEffect, OutcomeUnknown } from './client/failure.ts';
export { Palinode, type PalinodeOptions } from './client/palinode.ts';
export { ReceiptUndelivered } from './client/receipts.ts';
export { type Refusal, Refused } from './client/refused.ts';
export type { Run, RunOptions } from './client/run.ts';
export {
  type Done,
  defineTool,
  defineTools,
  type Toolbox,
  type ToolCall,
  type ToolDefinition,
} from './tools/define.ts';
export { createReceiver, type ReceiverOptions } from './tools/receiver.ts';
export type { ToolSource } from './tools/source.ts';
export type { Worker } from './tools/worker.ts';
