import { mask } from '../platform/masking/mask.ts';
import { hideKeys } from '../platform/sealed-keys.ts';
import type { Route, RouteName } from '../protocol/routes.ts';
import type { Role } from '../protocol/words.ts';

/** What a caller is shown of a reply. Every route is masked, a new one too, unless it is named here. */
export function viewOf(reply: unknown, name: RouteName, { path }: Route, role: Role): unknown {
  // A key's one showing, and the signed calls that a worker has to make.
  if (name === 'createKey' || path.startsWith('jobs')) return reply;
  // An operator edits and applies the configuration again, and an agent's process acts on its manifests.
  if (name === 'getConfig' || (name === 'registry' && role === 'agent')) return hideKeys(reply);
  return mask(reply);
}

/** A note is stored where members read it without the API, and nothing needs its secrets later. */
export function withMaskedNotes(input: unknown): unknown {
  const notes = Object.entries(input as object).filter(([name]) => NOTES.includes(name));
  return { ...(input as object), ...mask(Object.fromEntries(notes)) };
}

const NOTES = ['reason', 'note', 'ticket', 'source'];
