// What `fold` will look up for some facts, so that only that is read.
import { type Decided, type Deed, type Fact, flaggableKeys } from './facts.ts';
import { seldomMeetsAnyoneNew } from './habits.ts';
import { acquaintanceId, acquaintancesOf, type History, habitId } from './history.ts';
import { habitsOf, mayTeach } from './learning.ts';
import { acquaintanceFor } from './signals.ts';
import type { RunState } from './state.ts';

interface Needs {
  mentions: boolean;
  habits: string[];
  parties: string[];
  flags: string[];
}

const WITHOUT_TEXT: Fact['kind'][] = ['flagged', 'mismatched', 'approved', 'taken_back'];

export function needsOf(facts: readonly Fact[], state: RunState): Needs {
  const [examined, learned] = [examinedIn(facts).map(({ deed }) => deed), learnedIn(facts)];
  // A lesson that is taken back makes room for another.
  const unlearns = facts.some(({ kind }) => kind === 'taken_back');
  const habits = [
    ...examined.flatMap((deed) => (deed.undoable ? habitId(deed.agent, deed.tool) : habitsOf(deed))),
    ...learned.flatMap(habitsOf).filter((habit) => unlearns || mayTeach(state, habit)),
  ];
  const flags = facts.flatMap((fact) => {
    if (fact.kind === 'flagged') return [fact.partyKey];
    return fact.kind === 'decided' ? flaggableKeys(fact.deed) : [];
  });
  const parties = [...examined, ...learned].flatMap(comparedWith);
  return {
    mentions: facts.some(({ kind }) => !WITHOUT_TEXT.includes(kind)),
    habits: [...new Set(habits)],
    parties: [...new Set([...parties, ...learned.flatMap(acquaintancesOf)])],
    flags: [...new Set(flags)],
  };
}

/** The acquaintances for which it matters whether their witnesses still stand. `history` holds what `needsOf` named. */
export function reliedOn(facts: readonly Fact[], history: History, runId: string): string[] {
  const learned = learnedIn(facts);
  const asksWhoIsNew = ({ deed, held }: Decided, at: number): boolean =>
    held ||
    deed.shadow ||
    deed.payeeKey !== undefined ||
    // A new sample can push out an old one, and so change the habit.
    learnedIn(facts.slice(0, at)).length > 0 ||
    seldomMeetsAnyoneNew(history.samplesBefore(habitId(deed.agent, deed.tool), runId, deed.createdAt));
  const ids = [
    ...examinedIn(facts).flatMap((fact) =>
      asksWhoIsNew(fact, facts.indexOf(fact)) ? comparedWith(fact.deed) : [],
    ),
    ...learned.flatMap((deed) => (deed.payeeKey ? comparedWith(deed) : [])),
    ...learned.flatMap(acquaintancesOf).filter((id) => !history.witnessedBy(id, runId)),
  ];
  return [...new Set(ids)];
}

export function examinedIn(facts: readonly Fact[]): Decided[] {
  return facts.filter((fact): fact is Decided => fact.kind === 'decided' && fact.deed.tier !== 'read');
}

function learnedIn(facts: readonly Fact[]): Deed[] {
  return facts.flatMap((fact) => (fact.kind === 'executed' && fact.deed.tier !== 'read' ? fact.deed : []));
}

/** The acquaintances that say whether a deed's parties are new, or its payee's account has changed. */
function comparedWith(deed: Deed): string[] {
  const { partyKeys, payeeKey } = deed;
  const { payee, account } = acquaintanceId;
  return partyKeys.flatMap((key) => [
    acquaintanceFor(deed, key),
    ...(payeeKey ? [payee(payeeKey), account(key, payeeKey), account(key, null)] : []),
  ]);
}
