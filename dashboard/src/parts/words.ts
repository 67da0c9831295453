import { type Exposure, formatExposure, formatMoney, type Money } from '@protocol/money.ts';
import { revealed } from './values.tsx';

export function count(n: number, noun: string, plural = `${noun}s`): string {
  return `${n.toLocaleString('en-US')} ${n === 1 ? noun : plural}`;
}

/** `undo_failed` becomes "Undo failed". */
export function sentenceCase(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ');
}

export function toolAndAmount({ tool, amount }: { tool: string; amount?: Money }): string {
  return revealed(amount ? `${tool} of ${formatMoney(amount)}` : tool);
}

export function exposureOr(nothing: string, exposure: Exposure): string {
  return Object.keys(exposure).length > 0 ? formatExposure(exposure) : nothing;
}

/** The ledger names an agent by its SPIFFE id, and a person as `ROLE:NAME`. */
export function who(id: string): string {
  return id.replace(/^spiffe:.*\/|^(operator|approver|auditor):/, '');
}
