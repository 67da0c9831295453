// A case's tools, as an operator who knows the shape of its replies would write them.
import type { JsonObject } from '../../functions/src/protocol/json.ts';
import type { Manifest, Predicate, UndoCall } from '../../functions/src/protocol/manifest.ts';
import type { Call, Case, Shape, Tools, Undo } from './cases.ts';

const ENVELOPE: Partial<Record<Shape, string>> = { result: 'result', data: 'data', mcp: 'structuredContent' };
const id = '${args.id}';

export const toolName = (verb: Call['verb'] | 'get', { number }: Case): string => `${verb}_${number}`;

/** The undo that the manifest gives a call which sets these values. */
export function undoFor({ undo, undoOfName }: Tools, { values }: Call): Undo {
  return undoOfName && 'name' in values ? undoOfName : undo;
}

export function manifestsOf(one: Case, tools: Tools): Record<string, Manifest> {
  const { far, observe, resource, priceOnly, upsert } = one;
  const envelope = ENVELOPE[far.shape];
  const before = envelope ? `before.${envelope}` : 'before';
  const equals = (path: string, value: string | null): Predicate[] => [
    { path: `${envelope ? `/${envelope}` : ''}${path}`, op: 'equals', value },
  ];
  const stillThere = equals('/id', id);

  const setBack = (undo: Undo): UndoCall => ({
    tool: toolName('set', one),
    args: { id, ...argumentsOf(undo, before, priceOnly) },
    ...(undo.style === 'restore' && {
      restore: 'fields',
      ...(priceOnly && { fields: { price: '${args.price}' } }),
    }),
    ...(tools.require && { require: stillThere }),
    ...(tools.expect && { expect: priceOnly ? equals('/price', `\${${before}.price}`) : stillThere }),
  });
  const remove: UndoCall = {
    tool: toolName('delete', one),
    args: { id },
    ...(tools.require && { require: stillThere }),
    ...(tools.expect && { expect: equals('', null) }),
  };
  const putBack: UndoCall = {
    tool: toolName('create', one),
    args: { id, fields: `\${${before}}` },
    ...(tools.require && { require: equals('', null) }),
    ...(tools.expect && { expect: stillThere }),
  };
  const cases = [
    ...(upsert === 'with a case' ? [{ when: `\${${before} == null}`, undo: remove }] : []),
    ...(tools.undoOfName ? [{ when: '${has(args.fields.name)}', undo: setBack(tools.undoOfName) }] : []),
  ];

  const effect = { windowSeconds: 0.1 };
  const common = {
    tier: tools.tier,
    connector: 'rows',
    ...(resource && { resource: ['row', id] }),
    ...(observe && {
      observe: {
        tool: toolName('get', one),
        args: { id },
        ...(far.stamp === 'seenAt' && { ignore: ['seenAt'] }),
      },
      effect,
    }),
  };
  const all = {
    set: {
      ...common,
      undo: setBack(tools.undo),
      ...(cases.length > 0 && { cases }),
      ...(tools.expect && priceOnly && { effect: { ...effect, expect: equals('/price', '${args.price}') } }),
    },
    create: { ...common, undo: remove },
    delete: { ...common, undo: putBack },
  };
  const used = one.steps.flatMap(({ calls = [] }) => calls.map(({ verb }) => verb));
  return Object.fromEntries(used.map((verb) => [toolName(verb, one), all[verb]]));
}

function argumentsOf(undo: Undo, before: string, priceOnly: boolean): JsonObject {
  switch (undo.style) {
    case 'restore':
      return {};
    case 'whole':
      return { fields: `\${${before}}` };
    case 'previous':
      return { [priceOnly ? 'price' : 'fields']: '${result.previous}' };
    case 'named': {
      const fields = Object.fromEntries(undo.fields.map((field) => [field, `\${${before}.${field}}`]));
      return undo.flat ? fields : { fields };
    }
  }
}
