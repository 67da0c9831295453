// Judges one case. It knows what the row truly held and who wrote each value, and nothing of how Palinode decides.
import { isDeepStrictEqual } from 'node:util';
import type { PlannedStep } from '../../functions/src/protocol/reversal.ts';
import { type Call, type Case, FIELDS, type Field, HIDDEN, type Undo } from './cases.ts';
import type { Stored } from './row.ts';

export const RULES = {
  verified: '"verified" means equal',
  spared: "no person's value, and no later action's, is lost",
  ownFields: 'no undo changes a field that its action did not',
  earlierValue: 'an undo writes the earlier value',
  returns: "with no person's edit, everything returns",
  blame: 'a person is blamed only for what a person did',
  dryRun: 'the dry run matches the outcome',
  runs: 'a sound call runs, and is undone unattended',
  ends: 'all work ends',
};
export type Rule = keyof typeof RULES;

/** What Palinode says of an action. */
export interface Said {
  state: string;
  check?: string;
  note?: string;
}

export interface Action {
  name: string;
  id: string;
  call: Call;
  undo: Undo;
  /** Its place in the script. Calls that were made at once share it. */
  phase: number;
  run: string;
  found: Stored;
  changed: Part[];
  said: Said;
  /** Its undo has been asked for. */
  wanted?: boolean;
  /** An approver chose to overwrite. */
  approved?: boolean;
  /** The undo's calls that have reached the far end since the last dry run, and what they changed. */
  sent: { tool: string; args: unknown; changed: Part[] }[];
}

/** What happened between a dry run and its outcome. */
interface Meanwhile {
  /** The undo waited for approval. */
  asked: boolean;
  /** Another reversal undid an action of this row, which no plan can promise. */
  helped: boolean;
}

type Part = Field | 'existence';
const PARTS: Part[] = [...FIELDS, 'existence'];

interface Write {
  by: Action | 'nobody' | 'person' | 'approver';
  value: unknown;
  phase: number;
}

const partOf = (row: Stored, part: Part): unknown => (part === 'existence' ? row !== null : row?.[part]);
const differences = (a: Stored, b: Stored): Part[] =>
  PARTS.filter((part) => partOf(a, part) !== partOf(b, part));
export const isUndone = ({ state }: Said): boolean => state === 'reversed' || state === 'compensated';
export const neverRan = ({ state }: Said): boolean => ['denied', 'failed', 'cancelled'].includes(state);

export class Oracle {
  readonly actions: Action[] = [];
  readonly faults: { rule: Rule; what: string }[] = [];
  /** The case as it happened, for a person to read. */
  readonly story: string[] = [];
  phase = 0;
  /** Some read has failed. */
  disturbed = false;
  readonly #case: Case;
  /** For each part of the row, the writes that have not been taken back, oldest first. */
  readonly #standing: Record<Part, Write[]>;
  readonly #edits: { part: Part; phase: number }[] = [];
  #row: Stored;

  constructor(one: Case, row: Stored) {
    this.#case = one;
    this.#row = row;
    const first = PARTS.map((part) => [part, [{ by: 'nobody', value: partOf(row, part), phase: -1 }]]);
    this.#standing = Object.fromEntries(first);
  }

  fault(rule: Rule, what: string): void {
    if (this.faults.some((one) => one.what === what)) return;
    this.faults.push({ rule, what });
    this.story.push(`  !! ${what}`);
  }

  personWrote(row: Stored): void {
    for (const part of this.#write('person', row)) this.#edits.push({ part, phase: this.phase });
  }

  actionWrote(action: Action, row: Stored): void {
    action.found = this.#row;
    action.changed = this.#write(action, row);
  }

  undoWrote(action: Action, row: Stored): Part[] {
    const changed = differences(this.#row, row);
    if (!this.#case.observe && action.call.verb === 'set' && !action.approved)
      this.fault('spared', `The undo of ${action.name} wrote with no read, and nobody approved.`);
    for (const part of changed) {
      const value = partOf(row, part);
      const fault = this.#takeBack(action, part, value);
      if (!fault) continue;
      // With no read, nobody can know what else a row has come to hold before it is removed.
      const chosen = action.approved || (!this.#case.observe && action.call.verb === 'create');
      if (!chosen) this.fault(fault.rule, `The undo of ${action.name} ${fault.what}.`);
      this.#standing[part].push({ by: 'approver', value, phase: this.phase });
    }
    this.#row = row;
    return changed;
  }

  /** Takes what Palinode says of the actions once it has come to rest. */
  hear(saidOf: (action: Action) => Said): void {
    const news = this.actions.filter((action) => !isDeepStrictEqual(action.said, saidOf(action)));
    for (const action of news) {
      const { state, check, note } = saidOf(action);
      action.said = saidOf(action);
      this.story.push(`  ${action.name} is ${state}${check ? `/${check}` : ''}${note ? `: ${note}` : ''}`);
      this.judgeBlame(action, note);
      if (!this.#case.observe && (state === 'reversed' || check === 'verified'))
        this.fault('verified', `${action.name} is called ${state}/${check}, though nothing can be read.`);
      if (state === 'unchanged' && action.changed.length > 0)
        this.fault('verified', `${action.name} is called unchanged, but it changed ${action.changed}.`);
    }
    const claimed = news.filter((action) => this.#isClaimed(action));
    for (const part of PARTS)
      this.#standing[part] = this.#standing[part].filter(
        ({ by }) => !claimed.some((action) => action === by),
      );
    for (const action of claimed) {
      const wrong = action.changed.filter((part) => !this.#goBackTo(part, partOf(this.#row, part), action));
      if (wrong.length > 0)
        this.fault('verified', `${action.name} is called undone, but ${wrong} is not back.`);
    }
  }

  judgeBlame(action: Action, note = ''): void {
    const edited = this.#edits.some(({ phase }) => phase > action.phase);
    if (/Someone/.test(note) && !edited && !this.actions.some(({ approved }) => approved))
      this.fault('blame', `${action.name} blames a person, and none has written since.`);
  }

  judgePlan(action: Action, plan: PlannedStep, meanwhile: Meanwhile): void {
    const difference = this.#differenceFrom(plan, action, meanwhile);
    if (difference)
      this.fault('dryRun', `The dry run of ${action.name} said ${plan.will}, but ${difference}.`);
  }

  /** Reads show all that the actions wrote. */
  get isReadable(): boolean {
    const { observe, far } = this.#case;
    // A field that no read has held cannot be told from one that reads leave out.
    const hides = this.actions.some(
      ({ call, found }) =>
        (far.shape === 'partial' && HIDDEN in call.values) ||
        (call.dryRun && 'note' in call.values && !found?.note),
    );
    return observe && far.shape !== 'prose' && !hides && !this.disturbed;
  }

  /** Nothing stands in the way of undoing every action. */
  get mustReturn(): boolean {
    const ran = this.actions.filter(({ said }) => !neverRan(said));
    const inTheWay = this.#edits.some(({ part, phase }) =>
      ran.some(
        (one) =>
          phase > one.phase &&
          (one.undo.style !== 'restore' ||
            one.changed.includes('existence') ||
            [...one.changed, 'existence'].includes(part)),
      ),
    );
    if (inTheWay || this.#case.far.deaf || !ran.every((action) => this.#covers(action))) return false;
    if (this.#case.observe) return this.isReadable;
    // With no read, only the order of one run's steps keeps its values apart.
    const inTurn = ran.every(({ run, phase }, at) => run === ran[0]?.run && phase !== ran[at - 1]?.phase);
    return inTurn && this.#case.decision === 'approve' && this.#case.byAction !== 'earliest first';
  }

  /** A conflict that must end by itself, as every later action has been undone. */
  isOwed(action: Action, saidOf: (action: Action) => Said): boolean {
    const later = this.actions.filter(
      (one) => one !== action && one.phase >= action.phase && one.changed.length > 0,
    );
    return (
      saidOf(action).state === 'conflict' && this.mustReturn && later.every((one) => isUndone(saidOf(one)))
    );
  }

  /** Once every run has been undone. */
  judgeEnd(): void {
    if (!this.mustReturn) return;
    const left = this.actions.filter(
      ({ said }) => !isUndone(said) && !neverRan(said) && said.state !== 'unchanged',
    );
    const kept = (part: Part) => this.#standing[part].findLast(({ by }) => typeof by === 'string')?.value;
    const wrong = PARTS.filter((part) => partOf(this.#row, part) !== kept(part));
    if (wrong.length > 0) this.fault('returns', `At the end, ${wrong} is not back.`);
    else
      for (const { name, said } of left)
        this.fault('returns', `The row is back, but ${name} is ${said.state}.`);
  }

  #differenceFrom(
    { will, calls, changes }: PlannedStep,
    { said, sent }: Action,
    { asked, helped }: Meanwhile,
  ): string | undefined {
    if (will === 'wait') return asked ? undefined : 'no approval was asked for';
    if (will === 'conflict' && helped) return undefined;
    if (asked) return 'it waited for approval';
    // No plan can know that a call will be accepted and ignored, as one with null for its fields is here.
    if (this.#case.far.deaf || calls.some(({ args }) => Object(args).fields === null)) return undefined;
    const agrees: Record<string, boolean> = {
      undo: isUndone(said),
      conflict: said.state === 'conflict',
      stay: said.state === 'unrecoverable',
      nothing: said.state === 'unchanged' || neverRan(said) || isUndone(said),
    };
    if (!agrees[will]) return `it is ${said.state}`;
    if (
      !isDeepStrictEqual(
        calls,
        sent.map(({ tool, args }) => ({ tool, args })),
      )
    )
      return `it sent other calls than ${JSON.stringify(calls)}`;
    const promised = changes.filter(({ conflict }) => !conflict).map(({ field }) => field);
    const missed = FIELDS.filter(
      (one) => promised.includes(one) && !sent.some(({ changed }) => changed.includes(one)),
    );
    return sent.length > 0 && missed.length > 0 ? `it promised ${missed}, which no call changed` : undefined;
  }

  #write(by: Write['by'], row: Stored): Part[] {
    const changed = differences(this.#row, row);
    for (const part of changed)
      this.#standing[part].push({ by, value: partOf(row, part), phase: this.phase });
    this.#row = row;
    return changed;
  }

  #top(part: Part): Write {
    return this.#standing[part].at(-1) as Write;
  }

  /** Of two calls at once on one field nobody outside can tell the order, so either's undo may take back both. */
  #takeBack(action: Action, part: Part, value: unknown): { rule: Rule; what: string } | undefined {
    const isTwin = ({ by }: Write) => typeof by === 'object' && by.phase === action.phase;
    const top = this.#top(part);
    const whose = typeof top.by === 'object' ? top.by.name : `the ${top.by}`;
    if (!action.changed.includes(part))
      return {
        rule: top.by === 'person' ? 'spared' : 'ownFields',
        what: `changed ${part}, which ${action.name} did not`,
      };
    if (!isTwin(top)) return { rule: 'spared', what: `wrote over the ${part} of ${whose}` };
    this.#standing[part] = this.#standing[part].filter(({ by }) => by !== action);
    if (this.#goBackTo(part, value, action)) return undefined;
    return { rule: 'earlierValue', what: `set ${part} to ${value}, and not to ${this.#top(part).value}` };
  }

  /** An undo may go straight past the values of actions that are wanted back too. Returns whether `value` lies there. */
  #goBackTo(part: Part, value: unknown, { phase }: Action): boolean {
    const writes = this.#standing[part];
    const floor = writes.findLastIndex(
      ({ by }) => typeof by === 'string' || !(by.wanted || by.phase === phase),
    );
    const at = writes.findLastIndex((write) => write.value === value);
    if (at >= floor) writes.length = at + 1;
    return at >= floor;
  }

  #isClaimed(action: Action): boolean {
    const { said, approved } = action;
    if (!isUndone(said)) return false;
    const leavesRow = action.found === null && this.#case.upsert === 'with no case';
    return (
      said.state === 'reversed' ||
      said.check === 'verified' ||
      (this.isReadable && !this.#case.far.deaf && !leavesRow && !approved)
    );
  }

  /** Whether the manifest's undo can put back all that the action changed. */
  #covers({ call, undo, changed, found }: Action): boolean {
    if (changed.includes('existence')) return call.verb !== 'set' || this.#case.upsert === 'with a case';
    if (undo.style === 'named') return changed.every((part) => undo.fields.some((field) => field === part));
    return undo.style !== 'whole' || changed.every((part) => partOf(found, part) !== undefined);
  }
}
