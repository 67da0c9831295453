import { once } from 'node:events';
import http2 from 'node:http2';
import { FieldValue, GeoPoint, Timestamp } from '@google-cloud/firestore';
import * as fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { decodeFields, encodeFields } from '../../functions/src/connectors/firestore/values.ts';
import { firestore } from '../../functions/src/platform/firestore.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { open } from './direct.ts';

const db = firestore();
const settings = { type: 'firestore', collections: ['things'] };
const openThings = (more = {}, allowed = 'things calls') =>
  open({ ...settings, ...more }, { FIRESTORE_ALLOW: allowed });
const stored = async (key) => (await db.doc(`things/${key}`).get())._fieldsProto;

describe('a snapshot', () => {
  it('brings a deleted document back with every type as it was', async () => {
    const things = await openThings();
    const document = db.doc('things/kinds');
    await document.set({
      at: new Timestamp(-1_000_000, 123_456_000),
      big: 9_007_199_254_740_993n,
      raw: Buffer.from([0, 255]),
      place: new GeoPoint(0, -0.5),
      link: db.doc('things/other'),
      vector: FieldValue.vector([1, 2.5]),
      odd: [Number.NaN, Number.NEGATIVE_INFINITY, 1e21, null, false, '', 0, {}],
      lookalike: { $timestamp: 'not one' },
      none: [],
    });
    await things.must('things.update', { key: 'kinds', fields: { whole: { $double: '1' } } });
    const [first, record] = [await stored('kinds'), await things.must('things.get', { key: 'kinds' })];
    expect(first.whole).toMatchObject({ doubleValue: 1 });

    await things.must('things.delete', { key: 'kinds' }, { before: record });
    expect((await document.get()).exists).toBe(false);
    await things.must('things.reinsert', { key: 'kinds', record: JSON.parse(JSON.stringify(record)) });
    expect(await stored('kinds')).toEqual(first);
  });

  it('tells a field that was null from one that was not there, and takes a dot as part of a name', async () => {
    const things = await openThings();
    const first = { blank: null, a: { b: 1 } };
    await db.doc('things/dots').set(first);
    const { written } = await things.must('things.update', {
      key: 'dots',
      fields: { blank: 1, 'a.b': 2, '`': 3 },
    });
    expect((await db.doc('things/dots').get()).data()).toEqual({ blank: 1, a: { b: 1 }, 'a.b': 2, '`': 3 });
    const fields = { blank: null, 'a.b': null, '`': null };
    await things.must('things.restore', { key: 'dots', fields, absent: ['a.b', '`'] }, { expected: written });
    expect((await db.doc('things/dots').get()).data()).toEqual(first);
  });

  it('keeps any plain JSON as it is', () => {
    const objects = fc
      .dictionary(fc.string(), fc.jsonValue())
      .map((value) => JSON.parse(JSON.stringify(value)));
    fc.assert(
      fc.property(objects, (fields) => {
        const once = decodeFields(encodeFields(fields));
        expect(decodeFields(encodeFields(once))).toEqual(once);
        expect(encodeFields(once)).toEqual(encodeFields(fields));
      }),
      { seed: 5 },
    );
  });
});

describe('removing a document that an action made', () => {
  const remove = (key) => ({ tool: 'things.remove', args: { key }, expected: { n: 1 } });
  const send = (things, { tool, args, expected }) => things.call(tool, args, { expected });

  it.each(['orders/7', 'orders/7/lines/1'])(
    'is refused, as was foreseen, once it has gained %s',
    async (path) => {
      const [things, key] = [await openThings(), crypto.randomUUID()];
      await things.must('things.create', { key, fields: { n: 1 } });
      await db.doc(`things/${key}/${path}`).set({ n: 1 });
      const refusal = { kind: 'conflict', error: expect.stringContaining('subcollection orders') };
      expect(await things.must('rehearse', { calls: [remove(key)] })).toEqual([refusal]);
      expect(await send(things, remove(key))).toEqual(refusal);

      const calls = [remove(`${key}/${path}`), remove(key)];
      expect(await things.must('rehearse', { calls })).toEqual([null, null]);
      expect((await db.doc(`things/${key}`).get()).exists).toBe(true);
      for (const call of calls) expect(await send(things, call)).toMatchObject({ result: { removed: true } });
    },
  );

  it("leaves what was below it before it was made, and what is below a neighbour's", async () => {
    const things = await openThings();
    await db.doc('things/late/orders/7').set({ n: 1 });
    await things.must('things.create', { key: 'late', fields: { n: 1 } });
    await db.doc('things/later/orders/7').set({ n: 1 });
    expect(await send(things, remove('late'))).toMatchObject({ result: { removed: true } });
    expect((await db.doc('things/late/orders/7').get()).exists).toBe(true);
  });
});

it('forgets the entries of its journal that it is given', async () => {
  const things = await openThings({ journal: 'calls' });
  for (const key of ['forgotten', 'remembered'])
    await things.must('things.create', { key, fields: { n: 1 } }, { idempotencyKey: key });
  await things.must('forget', { keys: ['forgotten', 'never sent'] });
  const { docs } = await db.collection('calls').get();
  expect(docs.map((entry) => JSON.parse(entry.get('result')).id)).toEqual(['remembered']);
});

it('lets one of several racing restores through, by its precondition', async () => {
  const things = await openThings();
  await db.doc('things/race').set({ cents: 120 });
  const restore = (cents) =>
    things.call('things.restore', { key: 'race', fields: { cents } }, { expected: { cents: 120 } });
  const kinds = (await Promise.all([1, 2, 3, 4].map(restore))).map(({ kind }) => kind);
  expect(kinds.filter((kind) => kind === 'succeeded')).toHaveLength(1);
  expect(kinds.filter((kind) => kind === 'retry' || kind === 'conflict')).toHaveLength(3);
  expect((await db.doc('things/race').get()).get('cents')).toBe(kinds.indexOf('succeeded') + 1);
});

it.each([
  ['an array directly inside an array', { grid: [[1]] }],
  ['a reserved name', { __name__: 1 }],
  ['a time that is none', { at: { $timestamp: 'yesterday' } }],
  ['an integer past 64 bits', { n: { $integer: '9223372036854775808' } }],
])('fails, and stores nothing, on %s', async (_, fields) => {
  const things = await openThings();
  expect(await things.call('things.create', { key: 'bad', fields })).toMatchObject({ kind: 'failed' });
  expect((await db.doc('things/bad').get()).exists).toBe(false);
});

it('does not take a missing database for a missing document', async () => {
  const server = http2.createServer().on('stream', (stream) => {
    const NOT_FOUND = 5;
    stream.respond(
      { ':status': 200, 'content-type': 'application/grpc', 'grpc-status': NOT_FOUND },
      { endStream: true },
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const things = await openThings({ emulatorHost: `127.0.0.1:${server.address().port}` });
  expect(await things.call('things.exists', { key: 'a' })).toMatchObject({ kind: 'failed' });
});

describe('what it can reach', () => {
  it.each([
    { collections: ['fleets'] },
    { collections: ['refusedReports'] },
    { journal: 'fleets' },
    { collections: ['fleets/shop/runs'] },
    { journal: 'things' },
    { emulatorHost: 'firestore.example:80' },
  ])('is never configured as %j', (more) =>
    expect(() => checkConfig({ connectors: { docs: { ...settings, ...more } } })).toThrow(/connectors\.docs/),
  );

  it.each(['../fleets/shop', 'a/../../fleets/shop', '..', '.', '/a', 'a/b', 'a//b', '__x__', '', 7])(
    'does not include the key %j',
    async (key) => {
      expect(await (await openThings()).call('things.get', { key })).toMatchObject({ kind: 'failed' });
    },
  );

  it('includes documents below a listed collection', async () => {
    await (await openThings()).must('things.create', { key: 'alice/orders/7', fields: { n: 1 } });
    expect((await db.doc('things/alice/orders/7').get()).data()).toEqual({ n: 1 });
  });

  it("is only what this fleet's own secret lists, in that project and database", async () => {
    const write = async (opening) =>
      (await (await opening).call('things.create', { key: 'reach', fields: { n: 1 } })).kind;
    const elsewhere = { project: `${process.env.GCLOUD_PROJECT}-other` };
    expect(await write(open(settings, {}))).toBe('failed');
    expect(await write(openThings({}, 'orders thing things2 *'))).toBe('failed');
    expect(await write(openThings({ journal: 'orders' }))).toBe('failed');
    expect(await write(openThings({ database: 'other' }))).toBe('failed');
    expect(await write(openThings(elsewhere))).toBe('failed');
    expect(await write(openThings(elsewhere, `${elsewhere.project}/(default)/things`))).toBe('succeeded');
    expect((await db.doc('things/reach').get()).exists).toBe(false);
  });
});
