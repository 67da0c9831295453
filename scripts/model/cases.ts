// A case is one row, its tools, and what agents and a person do to it. The seed and its number fix all of it.
import { Dice } from '../chaos/dice.ts';

/** Cases that share a fleet, its runs and one script, so that they share commits and reversals too. */
export const GROUP_SIZE = 100;

/** A row begins without a `note`, and a partial read leaves out `tier`. */
export const FIELDS = ['price', 'name', 'tier', 'note'] as const;
export type Field = (typeof FIELDS)[number];
export type Values = Partial<Record<Field, string | number>>;
export const FIRST_VALUES: Values = { price: 100, name: 'name-0', tier: 'tier-0' };
export const HIDDEN: Field = 'tier';
/** Stands for whatever the field holds when the call is made. */
export const SAME = '(same)';

export type Shape = 'plain' | 'result' | 'data' | 'mcp' | 'mcp text' | 'prose' | 'partial';
export type Failure = 'status 404' | 'status 500' | 'error text' | 'error object' | 'mcp error';

export interface FarEnd {
  exists: boolean;
  shape: Shape;
  /** It stores another form of what it is given. */
  normalises: boolean;
  honoursExpected: boolean;
  /** A field that changes with every write. The manifest ignores `seenAt`, and says nothing of `updatedAt`. */
  stamp?: 'seenAt' | 'updatedAt';
  /** It answers an undo with success, and does nothing. */
  deaf: boolean;
}

export type Undo =
  { style: 'restore' | 'whole' | 'previous' } | { style: 'named'; fields: Field[]; flat: boolean };

export interface Tools {
  tier: 'T0' | 'T1' | 'T2';
  undo: Undo;
  /** A manifest's case, for calls that write `name`. */
  undoOfName?: Undo;
  require: boolean;
  expect: boolean;
}

export interface Call {
  verb: 'set' | 'create' | 'delete';
  door: 'execute' | 'intercept';
  values: Values;
  /** The far end only pretends. */
  dryRun?: true;
}

export type Phase = { kind: 'act' | 'undo'; run: string } | { kind: 'configure' };

export interface Step {
  /** What a person does first. */
  edit?: Values | 'delete';
  /** Two are made at once. */
  calls?: Call[];
  outage?: { when: 'before' | 'after' | 'undo'; how: Failure };
  tools?: Tools | 'removed';
}

export interface Case {
  number: number;
  far: FarEnd;
  observe: boolean;
  resource: boolean;
  /** The tool takes `price` as an argument, and not `fields`. */
  priceOnly: boolean;
  /** Setting a missing row creates it, and the manifest may have a case for that. */
  upsert?: 'with a case' | 'with no case';
  tools: Tools;
  /** Otherwise each run is undone whole. */
  byAction?: 'earliest first' | 'latest first';
  /** The answer to an undo that waits for approval. */
  decision: 'approve' | 'deny';
  /** One for each phase of its group's script. */
  steps: Step[];
}

class Chance {
  readonly #dice: Dice;
  readonly #subject: string;

  constructor(seed: number, subject: string) {
    this.#dice = new Dice(seed);
    this.#subject = subject;
  }

  of(chance: number): boolean {
    return this.#dice.roll(this.#subject) < chance;
  }

  /** A choice that is listed twice is twice as likely. */
  among<const T>(choices: readonly T[]): T {
    return choices[this.#dice.between(this.#subject, 0, choices.length - 1)] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const placed = items.map((item) => ({ item, place: this.#dice.roll(this.#subject) }));
    return placed.sort((a, b) => a.place - b.place).map(({ item }) => item);
  }
}

export const groupOf = (number: number): number => Math.floor(number / GROUP_SIZE);

/** Runs act in turns, and each is undone once, in any order. One may begin after another has been undone. */
export function scriptOf(seed: number, group: number): Phase[] {
  const chance = new Chance(seed, `group ${group}`);
  const runs = [...chance.among(['ABAB', 'ABAB', 'AABB', 'ABBA', 'ABCA', 'ABAC'])];
  const undos = chance.shuffled([...new Set(runs)]).map((run): Phase => ({ kind: 'undo', run }));
  if (chance.of(0.4)) {
    undos.splice(chance.among([1, undos.length]), 0, { kind: 'undo', run: 'Z' });
    undos.splice(1, 0, { kind: 'act', run: 'Z' });
  }
  const script = [...runs.map((run): Phase => ({ kind: 'act', run })), ...undos];
  return chance.of(0.7) ? script.toSpliced(chance.among([2, 4, 4, 5]), 0, { kind: 'configure' }) : script;
}

export function caseOf(seed: number, number: number): Case {
  const chance = new Chance(seed, `case ${number}`);
  const observe = chance.of(0.92);
  const lifecycle = chance.of(0.2);
  const shapes: Shape[] = ['plain', 'plain', 'plain', 'plain', 'result', 'data', 'mcp'];
  const far: FarEnd = {
    exists: !lifecycle || (observe && chance.of(0.4)),
    // A row that is made or removed whole must be read whole.
    shape: chance.among(lifecycle ? shapes : [...shapes, 'mcp text', 'prose', 'partial']),
    normalises: chance.of(0.25),
    honoursExpected: chance.of(0.5),
    stamp: chance.among([undefined, undefined, undefined, 'seenAt', 'updatedAt']),
    deaf: chance.of(0.02),
  };
  // Prose that never reads the same twice cannot be compared by anything.
  if (far.shape === 'prose') far.stamp = undefined;
  const upserts = lifecycle && observe && chance.of(0.4);
  const outline = {
    number,
    far,
    observe,
    resource: chance.of(0.88),
    priceOnly: !lifecycle && chance.of(0.2),
    upsert: upserts ? chance.among(['with a case', 'with a case', 'with no case']) : undefined,
    byAction: chance.of(0.04) ? chance.among(['earliest first', 'latest first']) : undefined,
    decision: chance.among(['approve', 'approve', 'deny']),
  };
  const tools = toolsOf(chance, outline);
  return { ...outline, tools, steps: stepsOf(chance, outline, scriptOf(seed, groupOf(number)), lifecycle) };
}

type Outline = Omit<Case, 'tools' | 'steps'>;

/** Whether an expression can reach the row's fields. */
export const hasPaths = ({ shape }: FarEnd): boolean => shape !== 'prose' && shape !== 'mcp text';

function toolsOf(chance: Chance, outline: Outline): Tools {
  const predicates = outline.observe && hasPaths(outline.far);
  return {
    tier: chance.among(['T0', 'T0', 'T0', 'T0', 'T0', 'T1', 'T1', 'T2']),
    undo: undoOf(chance, outline),
    undoOfName: !outline.priceOnly && chance.of(0.15) ? undoOf(chance, outline) : undefined,
    require: predicates && chance.of(0.2),
    expect: predicates && chance.of(0.2),
  };
}

function undoOf(chance: Chance, { observe, far, priceOnly }: Outline): Undo {
  if (!observe) return { style: 'previous' };
  if (!hasPaths(far)) return { style: chance.among(['restore', 'previous']) };
  const style = chance.among(['restore', 'restore', 'restore', 'named', 'named', 'whole', 'previous']);
  if (style !== 'named') return { style };
  const all = (['price', 'name', 'tier'] as const).filter((one) => far.shape !== 'partial' || one !== HIDDEN);
  const some = chance.shuffled(all).slice(0, chance.among([1, 2]));
  return { style, fields: chance.among([all, all, some, priceOnly ? ['price'] : all]), flat: chance.of(0.5) };
}

function stepsOf(chance: Chance, outline: Outline, script: Phase[], lifecycle: boolean): Step[] {
  const { far, observe, priceOnly, upsert } = outline;
  // With no read, nothing can tell that a row which is to be removed has been edited.
  const edited = chance.of(0.35) && (observe || !lifecycle);
  const flaky = observe && chance.of(0.1);
  const written: Values[] = [FIRST_VALUES];
  let count = 0;
  let exists = far.exists;

  const fresh = (fields: readonly Field[]): Values =>
    Object.fromEntries(
      fields.map((field) => [field, field === 'price' ? 100 + ++count : `${field}-${++count}`]),
    );
  const someFields = (): Field[] =>
    chance.among<Field[]>([
      ['price'],
      ['price'],
      ['price'],
      ['name'],
      ['tier'],
      ['note'],
      ['price', 'name'],
      ['name', 'tier'],
    ]);
  const door = () => chance.among(['execute', 'execute', 'intercept']);
  const set = (): Call => ({
    verb: 'set',
    door: door(),
    values: fresh(priceOnly ? ['price'] : someFields()),
  });

  function calls(): Call[] {
    if (!exists) {
      exists = true;
      return [{ verb: upsert ? 'set' : 'create', door: door(), values: fresh(['price', 'name', 'tier']) }];
    }
    if (lifecycle && observe && chance.of(0.35)) {
      exists = false;
      return [{ verb: 'delete', door: door(), values: {} }];
    }
    if (chance.of(0.08)) return [set(), set()];
    const call = set();
    if (chance.of(0.05)) return [{ ...call, dryRun: true }];
    for (const field of FIELDS.filter((one) => one in call.values && one !== 'note')) {
      if (chance.of(0.07)) call.values[field] = SAME;
      else if (chance.of(0.1)) call.values[field] = chance.among(written)[field] ?? call.values[field];
    }
    written.push(call.values);
    return [call];
  }

  const failure = () => chance.among(['status 404', 'status 500', 'error text', 'error object', 'mcp error']);
  const surely = chance.among([0, 1, 2]);
  return script.map((phase, at): Step => {
    if (phase.kind === 'configure')
      return { tools: chance.among([undefined, undefined, toolsOf(chance, outline), 'removed']) };
    const step: Step = {};
    if (edited && chance.of(0.25)) step.edit = !lifecycle && chance.of(0.08) ? 'delete' : fresh(someFields());
    if (phase.kind === 'act' && (at === surely || chance.of(0.3))) step.calls = calls();
    if (flaky && phase.kind === 'undo' && chance.of(0.3)) step.outage = { when: 'undo', how: failure() };
    if (flaky && step.calls?.length === 1 && chance.of(0.5))
      step.outage = { when: chance.among(['before', 'after']), how: failure() };
    return step;
  });
}
