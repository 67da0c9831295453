import { read, readAll } from '../platform/firestore.ts';
import type { Entry, EntryKind } from '../protocol/entry.ts';
import { PalinodeError } from '../protocol/errors.ts';
import { CASE_PREFIX, type Case, type CaseStatus } from '../protocol/repair.ts';
import { change } from './change.ts';
import { type RunKey, ref } from './documents.ts';
import type { Draft } from './draft.ts';
import { notify } from './notices.ts';
import { setTimer } from './timers.ts';

/** One fact in a case's life. */
export interface CaseEvent {
  event: string;
  set: Partial<Case>;
  by?: string;
  /** What was reported, or what a model or a person wrote. It goes in the payload, which can be erased. */
  content?: unknown;
}

const ANNOUNCED: readonly CaseStatus[] = ['needs_person', 'repaired'];
const FOLLOWS_ITS_STEPS: readonly CaseStatus[] = ['running', 'awaiting_approval', 'rolling_back'];
const NEWS: readonly EntryKind[] = [
  'approval_requested',
  'approval_decided',
  'cancelled',
  'outcome',
  'checked',
  'resolved',
  'reversal_ended',
];

export async function readCase(fleet: string, id: string): Promise<Case> {
  const found = await read(ref(fleet, 'cases', id));
  if (!found) throw new PalinodeError('not_found', 'There is no such case in this fleet.');
  return found;
}

/** For a case that exists. As with any change, `apply` may run several times. */
export function changeCase<T>(
  fleet: string,
  id: string,
  apply: (found: Case, draft: Draft) => T,
): Promise<T> {
  const document = ref(fleet, 'cases', id);
  return change(
    { fleet, runId: id },
    { reads: [document], apply: (draft) => apply(draft.get(document) as Case, draft) },
  );
}

/** For timers and counters, which are no facts of the ledger. */
export function putCase(draft: Draft, next: Case): Case {
  draft.put(ref(draft.fleet, 'cases', next.id), next);
  return next;
}

/** An entry, the case's document, and a notice where the case has ended or needs a person. */
export function recordCase(
  draft: Draft,
  found: Case,
  { event, set, by = 'triage', content }: CaseEvent,
): Case {
  const next = { ...found, ...set };
  const { id, status, code, reason, rounds } = next;
  draft.append({
    kind: 'repair',
    by,
    data: { event, status, code, reason, round: rounds.length },
    payload: content === undefined ? undefined : draft.keep(content),
  });
  if (status !== found.status && ANNOUNCED.includes(status)) {
    const text = `${status === 'repaired' ? 'A failure was repaired' : 'A failure needs a person'}. ${reason}`;
    notify(draft, { kind: 'case', text, link: `cases/${id}` });
  }
  return putCase(draft, next);
}

/** Makes a case due when something has happened to one of its steps, so that it never has to poll. */
export async function nudgeCase({ fleet, runId, kind }: Entry): Promise<void> {
  if (!runId.startsWith(CASE_PREFIX) || !NEWS.includes(kind)) return;
  const due = await changeCase(fleet, runId, (found: Case | undefined, draft) =>
    found && FOLLOWS_ITS_STEPS.includes(found.status)
      ? putCase(draft, { ...found, dueAt: draft.now })
      : undefined,
  );
  if (due) await wakeCase(fleet, due);
}

export async function wakeCase(fleet: string, { id, dueAt }: Case): Promise<void> {
  if (dueAt !== null) await setTimer(fleet, 'cases', id, dueAt);
}

function refuseUnderWay({ id, status, dueAt }: Case): void {
  if (dueAt !== null) throw new PalinodeError('wrong_state', `Case ${id} is ${status}, and needs its text.`);
}

/** For an erasure of several runs, before it touches the first. */
export async function refuseCasesUnderWay(fleet: string, runIds: readonly string[]): Promise<void> {
  const cases = runIds.filter((id) => id.startsWith(CASE_PREFIX)).map((id) => ref(fleet, 'cases', id));
  for (const found of await readAll(cases)) if (found) refuseUnderWay(found);
}

/** Erases the copy of its payloads that a case keeps for members to read. */
export async function eraseCase({ fleet, runId }: RunKey): Promise<void> {
  if (!runId.startsWith(CASE_PREFIX)) return;
  await changeCase(fleet, runId, (found: Case | undefined, draft) => {
    if (!found) return;
    refuseUnderWay(found);
    putCase(draft, { ...found, source: '[erased]', report: '[erased]', diagnosis: null, rounds: [] });
  });
}
