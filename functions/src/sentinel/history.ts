import { derivedId } from '../platform/digest.ts';
import type { Deed } from './facts.ts';
import { type Sample, surplusOf } from './habits.ts';

/** An action that dealt with a party. It vouches for the party for as long as it stands. */
export interface Witness {
  runId: string;
  actionId: string;
  at: number;
}

/** `parties/{id}`: a few witnesses by slot, and `listed` where an operator vouches. */
export type Acquaintance = Record<string, Witness | true>;
const SLOTS = ['a', 'b', 'c'];
const LISTED = 'listed';

/** Small documents of named items, and the changes to them. Items change one by one, so writers never conflict. */
export class Shelf<T> {
  readonly pages = new Map<string, Record<string, T>>();
  /** Null takes an item out. */
  readonly changes = new Map<string, Record<string, T | null>>();

  get(id: string): Record<string, T> {
    return this.pages.get(id) ?? {};
  }

  set(id: string, key: string, item: T | null): void {
    const { [key]: _earlier, ...others } = this.get(id);
    this.pages.set(id, item === null ? others : { ...others, [key]: item });
    this.changes.set(id, { ...this.changes.get(id), [key]: item });
  }
}

/** With no tool, the agent's habit over all its tools. */
export const habitId = (agent: string, tool: string | null = null): string => derivedId('habit', agent, tool);

/** Having written to someone is no reason to pay them, so dealings in money are kept apart. */
export const acquaintanceId = {
  met: (partyKey: string): string => derivedId('met', partyKey),
  paid: (partyKey: string): string => derivedId('paid', partyKey),
  payee: (payeeKey: string): string => derivedId('payee', payeeKey),
  /** With no payee, an account that an operator listed for anyone. */
  account: (partyKey: string, payeeKey: string | null): string => derivedId('account', partyKey, payeeKey),
};

/** Every acquaintance that a deed bears witness to. */
export function acquaintancesOf({
  partyKeys,
  payeeKey,
  amount,
}: Pick<Deed, 'partyKeys' | 'payeeKey' | 'amount'>): string[] {
  const { met, paid, payee, account } = acquaintanceId;
  const ids = partyKeys.flatMap((key) => (amount ? [met(key), paid(key)] : [met(key)]));
  if (!payeeKey || ids.length === 0) return ids;
  return [...ids, payee(payeeKey), ...partyKeys.map((key) => account(key, payeeKey))];
}

/** What other runs have done. Whoever folds fills it first, and stores its changes afterwards. */
export class History {
  readonly habits = new Shelf<Sample>();
  readonly parties = new Shelf<Witness | true>();
  /** Undefined where nobody has looked. */
  readonly #stands: (witness: Witness) => boolean | undefined;

  constructor(stands: (witness: Witness) => boolean | undefined = () => undefined) {
    this.#stands = stands;
  }

  /** Oldest first. A run is not measured against itself, nor against what came after it. */
  samplesBefore(habit: string, runId: string, at: number): Sample[] {
    return Object.entries(this.habits.get(habit))
      .sort(([keyA, a], [keyB, b]) => a.at - b.at || keyA.localeCompare(keyB))
      .map(([, sample]) => sample)
      .filter((sample) => sample.runId !== runId && sample.at <= at);
  }

  addSample(habit: string, key: string, sample: Sample): void {
    this.habits.set(habit, key, sample);
    for (const surplus of surplusOf(this.habits.get(habit))) this.habits.set(habit, surplus, null);
  }

  /** Since when an operator, or another run's action that still stands, has vouched for it. */
  knownSince(id: string, runId: string): number | undefined {
    if (this.parties.get(id)[LISTED]) return 0;
    return this.#witnesses(id, runId).find((witness) => this.#stands(witness))?.at;
  }

  /** The next witness to look up before `knownSince` can answer. */
  inDoubt(id: string, runId: string): Witness | undefined {
    if (this.knownSince(id, runId) !== undefined) return undefined;
    return this.#witnesses(id, runId).find((witness) => this.#stands(witness) === undefined);
  }

  /** Nothing vouches for it, not even this run. */
  isNew(id: string, runId: string): boolean {
    return this.knownSince(id, runId) === undefined && !this.witnessedBy(id, runId);
  }

  witnessedBy(id: string, runId: string): boolean {
    return Object.values(this.parties.get(id)).some((item) => item !== true && item.runId === runId);
  }

  /** Takes a slot that is empty, or whose witness has fallen. A party with enough witnesses costs no write. */
  addWitness(id: string, witness: Witness): void {
    const page = this.parties.get(id);
    if (page[LISTED] || this.witnessedBy(id, witness.runId)) return;
    const free = SLOTS.find((slot) => {
      const item = page[slot];
      return item === undefined || (item !== true && this.#stands(item) === false);
    });
    if (free) this.parties.set(id, free, witness);
  }

  /** An operator vouches for a party: as this payee's account, or as anyone's. */
  list(partyKey: string, payeeKey: string | undefined): void {
    const { met, paid, payee, account } = acquaintanceId;
    const ids = [met(partyKey), paid(partyKey), account(partyKey, payeeKey ?? null)];
    for (const id of payeeKey ? [...ids, payee(payeeKey)] : ids) this.parties.set(id, LISTED, true);
  }

  #witnesses(id: string, exceptRun: string): Witness[] {
    return Object.values(this.parties.get(id))
      .flatMap((item) => (item === true || item.runId === exceptRun ? [] : [item]))
      .sort((a, b) => a.at - b.at);
  }
}
