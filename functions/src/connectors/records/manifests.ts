// PostgreSQL and Firestore both hold records under keys, so their tools and undos have one shape.
import { z } from 'zod';
import { DAY } from '../../protocol/limits.ts';
import type { Manifest, UndoCall } from '../../protocol/manifest.ts';
import { equals, resultOr, schemaOf } from '../tools.ts';

export const IgnoredFields = z
  .array(z.string())
  .default(['updated_at', 'updatedAt'])
  .describe('Fields that change by themselves, and so are not later work.');

/** The docs ask that a journal's rows be kept this long. */
export const JOURNAL_MS = 30 * DAY;

export const Fields = z
  .record(z.string(), z.unknown())
  .refine((fields) => Object.keys(fields).length > 0, 'must name a field')
  .meta({ minProperties: 1 });

export interface RecordKind {
  /** A row or a document. */
  noun: string;
  key: z.ZodType;
  ignore: string[];
  /** One record can constrain another, as a foreign key or a unique column does. */
  ordered?: boolean;
  /** A migration can rename its fields or change their types. */
  migrates?: boolean;
  /** Its tool for a new record, and whether the service can choose that record's key. */
  create: { tool: string; choosesKey: boolean };
}

/** A set is a table or a collection. Each has tools of its own, so that a grant can name one. */
export function recordManifests(sets: string[], kind: RecordKind): Record<string, Manifest> {
  return Object.assign({}, ...sets.map((set) => manifestsOf(set, kind)));
}

function manifestsOf(
  set: string,
  { noun, key, ignore, ordered, migrates, create }: RecordKind,
): Record<string, Manifest> {
  const byKey = { key: '${args.key}' };
  const keyOnly = schemaOf(z.strictObject({ key }));
  const keyAndFields = schemaOf(z.strictObject({ key, fields: Fields }));
  const one: Manifest = {
    tier: 'T0',
    resource: [set, '${args.key}'],
    ordered,
    observe: { tool: `${set}.get`, args: byKey, ignore },
  };
  const mustExist = { require: [{ path: '', op: 'exists' as const }] };

  // The service may store 19.9 as 19.90.
  const written = resultOr('written', 'args.fields');
  const made = { key: resultOr('key', 'args.key') };
  const layout = migrates && { layout: resultOr('layout', 'null') };
  const remove: UndoCall = {
    tool: `${set}.remove`,
    args: { ...made, ...(layout || { since: '${action.createdAt}' }) },
    expected: resultOr('record', 'args.fields'),
    observe: { tool: `${set}.exists`, args: made },
    expect: equals('/exists', false),
  };
  const restore: UndoCall = {
    tool: `${set}.restore`,
    args: { ...byKey, ...layout, absent: '${args.fields.filter(name, before == null || !(name in before))}' },
    restore: 'fields',
    fields: written,
  };
  const holdsWritten = { expect: [{ path: '', op: 'contains' as const, value: written }] };

  return {
    [`${set}.get`]: { tier: 'read', description: `Read one ${noun} of ${set}.`, schema: keyOnly },
    [`${set}.${create.tool}`]: {
      tier: 'T0',
      description: `Add a ${noun} to ${set}.`,
      schema: create.choosesKey
        ? schemaOf(z.strictObject({ key: key.optional(), fields: Fields }))
        : keyAndFields,
      resource: [set, '${args.?key.orValue(action.id)}'],
      // What was added under a new record must go before it does.
      ordered: true,
      produces: [`\${{'${set}': result.id}}`],
      observe: { tool: `${set}.get`, args: made, ignore },
      effect: holdsWritten,
      undo: remove,
    },
    [`${set}.update`]: {
      ...one,
      description: `Set fields of one ${noun} of ${set}.`,
      schema: keyAndFields,
      effect: { ...mustExist, ...holdsWritten },
      undo: restore,
    },
    [`${set}.upsert`]: {
      ...one,
      ordered: true,
      description: `Set fields of one ${noun} of ${set}, adding it if there is none.`,
      schema: keyAndFields,
      effect: holdsWritten,
      undo: restore,
      cases: [{ when: '${before == null}', undo: remove }],
    },
    [`${set}.delete`]: {
      ...one,
      description: `Delete one ${noun} of ${set}.`,
      schema: keyOnly,
      effect: { ...mustExist, forbid: mustExist.require },
      undo: {
        tool: `${set}.reinsert`,
        args: { ...byKey, ...layout, record: '${before}' },
        expected: { exists: false },
      },
    },
  };
}
