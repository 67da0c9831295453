import { change } from '../ledger/change.ts';
import { ref, sequenceId } from '../ledger/documents.ts';
import type { Draft } from '../ledger/draft.ts';
import { putReversal } from '../ledger/reversals.ts';
import { derivedId } from '../platform/digest.ts';
import { chunks, document, type Ref, readAll } from '../platform/firestore.ts';
import type { Action } from '../protocol/action.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { Reversal } from '../protocol/reversal.ts';
import { FLEET_RUN } from '../protocol/words.ts';

type Planned = Pick<Action, 'id' | 'runId'>;

const STEPS_PER_DOCUMENT = 500;

/** Changes a reversal's document on condition that nobody else has meanwhile. `apply` returns the new fields. */
export function changeReversal(
  fleet: string,
  id: string,
  apply: (reversal: Reversal, draft: Draft) => Partial<Reversal> | undefined,
  reads: Ref<unknown>[] = [],
): Promise<Reversal> {
  const stored = ref(fleet, 'reversals', id);
  return change(
    { fleet, runId: FLEET_RUN },
    {
      reads: [stored, ...reads],
      besideRun: true,
      apply(draft) {
        const reversal = draft.get(stored);
        if (!reversal) throw new PalinodeError('not_found', 'There is no such reversal in this fleet.');
        const fields = apply(reversal, draft);
        return fields ? putReversal(draft, reversal, fields) : reversal;
      },
    },
  );
}

function planRef(fleet: string, id: string, n: number): Ref<{ json: string }> {
  return document(fleet, `reversals/${id}/plan`, sequenceId(n));
}

export function storePlan(draft: Draft, id: string, steps: readonly Planned[]): void {
  for (const [n, some] of chunks(steps, STEPS_PER_DOCUMENT).entries()) {
    draft.replace(planRef(draft.fleet, id, n), {
      json: JSON.stringify(some.map((step) => ({ id: step.id, runId: step.runId }))),
    });
  }
}

/** Steps `from` up to but not including `to`, in the order of undoing. */
export async function readPlan(
  fleet: string,
  { id, planLength }: Reversal,
  from = 0,
  to = planLength,
): Promise<Planned[]> {
  const end = Math.min(to, planLength);
  const first = Math.floor(from / STEPS_PER_DOCUMENT);
  const length = Math.max(0, Math.ceil(end / STEPS_PER_DOCUMENT) - first);
  const stored = await readAll(Array.from({ length }, (_, i) => planRef(fleet, id, first + i)));
  const skipped = first * STEPS_PER_DOCUMENT;
  return stored
    .flatMap((one): Planned[] => JSON.parse(one?.json ?? '[]'))
    .slice(from - skipped, end - skipped);
}

/** Reads and refusals changed nothing, so they are no steps. */
export const isStep = ({ tier, state }: Action): boolean => tier !== 'read' && state !== 'denied';

export function membersDigest(actions: readonly Action[]): string {
  return derivedId(
    actions
      .filter(isStep)
      .map(({ id }) => id)
      .sort(),
  );
}
