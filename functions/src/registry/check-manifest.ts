import { expressionFault } from '../policy/expression.ts';
import { expressionOf, mentions, pathsUsed, stringsIn } from '../policy/template.ts';
import { type Manifest, undoCalls } from '../protocol/manifest.ts';
import { readMoney } from '../protocol/money.ts';
import { schemaFault } from './arguments.ts';
import type { Setup } from './setup.ts';

export function manifestFaults(path: string, manifest: Manifest, setup: Setup): string[] {
  const { cases = [], schema, description: _prose, ...base } = manifest;
  const unreadable = [...expressionFaults(path, { ...base, cases })];
  if (unreadable.length > 0) return unreadable;
  const badSchema = schema && schemaFault(schema);
  return [
    ...(badSchema ? [`${path}.schema: ${badSchema}`] : []),
    ...behaviourFaults(path, base, setup),
    ...cases.flatMap(({ when, ...changes }, i) => [
      ...(changes.tier === 'read' && base.tier !== 'read'
        ? [`${path}.cases.${i}.tier: a case cannot make a tool that writes read`]
        : []),
      ...timingFaults(`${path}.cases.${i}`, { when }, manifest),
      ...behaviourFaults(`${path}.cases.${i}`, { ...base, ...changes }, setup),
    ]),
  ];
}

/** Pre-state can be read only where `observe` does not depend on the call having been made. */
export function readsPreState({ observe }: Pick<Manifest, 'observe'>): boolean {
  return (
    observe !== undefined && !mentions(observe.args, 'result') && !mentions(observe.args, 'action', 'id')
  );
}

/** An `observe` keyed on the action's id finds this very call, even when its reply was lost. */
export function leavesTrace({ observe }: Pick<Manifest, 'observe'>): boolean {
  return observe !== undefined && !mentions(observe.args, 'result') && mentions(observe.args, 'action', 'id');
}

function* expressionFaults(path: string, templates: unknown): Generator<string> {
  for (const { text, path: inner } of stringsIn(templates)) {
    const source = expressionOf(text);
    const partly = text.includes('${')
      ? 'must be one expression from end to end, as in ${"Hi " + args.name}'
      : undefined;
    const fault = source === undefined ? partly : expressionFault(source);
    if (fault) yield `${[path, ...inner].join('.')}: ${fault}`;
  }
}

function* behaviourFaults(path: string, manifest: Manifest, { connectors }: Setup): Generator<string> {
  const {
    tier,
    undo,
    observe,
    effect,
    connector,
    amount,
    party,
    payee,
    unique,
    resource,
    redact = [],
  } = manifest;
  const calls = undoCalls(manifest);
  if (undo === undefined && tier !== 'read' && tier !== 'T3') {
    yield `${path}.undo: a ${tier} tool must state its undo${tier === 'T2' ? ', or undo: none' : ''}`;
  }
  if (undo === 'none' && (tier === 'T0' || tier === 'T1'))
    yield `${path}.undo: a tool with no undo is T2 or T3`;
  if (calls.length > 0 && (tier === 'read' || tier === 'T3'))
    yield `${path}.undo: a ${tier} tool has no undo`;

  const named = { connector, 'observe.connector': observe?.connector };
  for (const [where, name] of [
    ...Object.entries(named),
    ...calls.map((call) => ['undo.connector', call.connector]),
  ]) {
    if (name !== undefined && !connectors.has(name)) yield `${path}.${where}: there is no connector ${name}`;
  }
  if (!connector && [observe, ...calls].some((call) => call && !call.connector)) {
    yield `${path}.connector: is needed to observe or undo this tool`;
  }

  if (effect && !observe) yield `${path}.effect: needs observe, to read the effect`;
  const compares = [...(effect?.expect ?? []), ...(effect?.forbid ?? [])].some(({ op }) =>
    ['unchanged', 'changedTo', 'deltaWithin'].includes(op),
  );
  if (observe && !readsPreState(manifest)) {
    if (effect?.require?.length || compares)
      yield `${path}.effect: needs a pre-state, which this observe cannot read`;
  }
  for (const call of calls) {
    if (call.restore && !readsPreState(manifest)) {
      yield `${path}.undo.restore: needs an observe that can read the resource before the call`;
    }
    if ((call.expect || call.require || call.pending) && !call.observe && !observe) {
      yield `${path}.undo: its predicates need observe`;
    }
    const seenBy = call.observe?.connector;
    if (seenBy && !connectors.has(seenBy))
      yield `${path}.undo.observe.connector: there is no connector ${seenBy}`;
  }

  if (
    amount &&
    expressionOf(amount.currency) === undefined &&
    'fault' in readMoney(0, 'minor', amount.currency)
  ) {
    yield `${path}.amount.currency: is not an ISO 4217 code`;
  }
  yield* timingFaults(path, { party, payee, amount, unique, resource }, manifest);
  if (mentions([observe, resource], 'before')) yield `${path}: observe and resource cannot use before`;
  if (mentions([undo, effect], 'before') && !readsPreState(manifest)) {
    yield `${path}: uses before, and has no observe that can read the resource before the call`;
  }

  const stored = pathsUsed([undo, observe, effect, party, payee, amount, resource, manifest.produces]);
  for (const field of redact) {
    const key = field.split(/[./]/).at(-1) ?? field;
    if (stored.some(([root, ...fields]) => root !== 'action' && fields.includes(key))) {
      yield `${path}.redact: ${field} is never stored, so nothing but unique can use it`;
    }
  }
}

function* timingFaults(path: string, early: Record<string, unknown>, manifest: Manifest): Generator<string> {
  for (const [field, template] of Object.entries(early)) {
    if (mentions(template, 'result')) yield `${path}.${field}: the result is not known before the call`;
    if (mentions(template, 'before') && !readsPreState(manifest)) {
      yield `${path}.${field}: uses before, and there is no observe that can read the resource before the call`;
    }
  }
}
