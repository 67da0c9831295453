import { EventEmitter } from 'node:events';
import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { differences } from '../../functions/src/executor/footprint.ts';
import { isAbsent, isErrorReply } from '../../functions/src/executor/reply.ts';
import { isTrue } from '../../functions/src/policy/expression.ts';
import { holds } from '../../functions/src/policy/predicates.ts';
import { fill, fillObject } from '../../functions/src/policy/template.ts';
import { jsonBytes } from '../../functions/src/protocol/json.ts';
import { DAY } from '../../functions/src/protocol/limits.ts';
import { parseExactly, stringifyExactly } from '../../functions/src/protocol/long-number.ts';
import { holdsOwnKey } from '../../functions/src/protocol/own-keys.ts';
import {
  digestIn,
  escaped,
  isWellFormed,
  standInFor,
  tagFailing,
  untagged,
} from '../../functions/src/protocol/values.ts';
import { argumentFault } from '../../functions/src/registry/arguments.ts';
import { keep } from '../../sdk/client/plain.ts';
import { decode, encodeExactly, salvage } from '../../sdk/tools/exact.ts';
import { stow, unstow } from '../../sdk/tools/stand-ins.ts';
import { prune } from '../../sdk/tools/store.ts';
import { scratch } from './proxied.ts';

const KEY = `pal_acme_${'a'.repeat(24)}_${'b'.repeat(48)}`;
const LIMIT = 256 * 1024;
const throughLedger = (json) => JSON.parse(JSON.stringify(json));

describe('a value', () => {
  const key = fc.oneof(fc.string(), fc.constantFrom('$palinode', 'value', 'constructor', '7', 'toJSON'));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(
        fc.string({ unit: 'binary' }),
        fc.integer(),
        fc.constantFrom(null, true, NaN, -Infinity, 1.5, -0),
      ),
      fc.oneof(fc.bigInt(), fc.date(), fc.uint8Array(), fc.float64Array(), fc.uint8Array().map(Buffer.from)),
      fc.constantFrom(/a+/gi, new URL('https://example.com/a?b'), new ArrayBuffer(3), [undefined], {
        u: undefined,
      }),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
      fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
      fc
        .array(fc.tuple(fc.oneof(key, tie('value')), tie('value')), { maxLength: 3 })
        .map((all) => new Map(all)),
      fc.record(
        { $palinode: fc.constantFrom('Date', 'object'), value: tie('value') },
        { noNullPrototype: true },
      ),
    ),
  }));

  it('comes back as it was', async () => {
    await fc.assert(
      fc.property(value, (given) => {
        const json = throughLedger(encodeExactly(given, 'before'));
        expect(decode(json)).toEqual(given);
        expect(encodeExactly(decode(json), 'before')).toEqual(json);
        expect(tagFailing(json, isWellFormed)).toBeUndefined();
        expect(untagged(escaped(json))).toEqual(json);
      }),
      { seed: 1, numRuns: 1500 },
    );
  });

  it('is not changed where it is plain JSON', async () => {
    await fc.assert(
      fc.property(fc.jsonValue(), (json) => {
        expect(JSON.stringify(encodeExactly(throughLedger(json), 'before'))).toBe(JSON.stringify(json));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('is refused by name where it would come back as something else', () => {
    class Decimal {
      toJSON = () => '1.10';
    }
    const cycle = { id: 1 };
    cycle.parent = { child: cycle };
    expect(() => encodeExactly({ a: [new Decimal()] }, 'before')).toThrow(
      'before.a.0 is an instance of Decimal',
    );
    expect(() => encodeExactly({ run() {} }, 'args')).toThrow('args.run is a function');
    expect(() => encodeExactly(cycle, 'before')).toThrow('before.parent.child is part of a cycle');
  });

  it("keeps a result's id beside a web of cycles, a socket and a getter that throws", () => {
    const data = { id: 9007199254740993n };
    const web = Array.from({ length: 50 }, () => ({ data }));
    for (const node of web) node.others = web;
    const request = Object.assign(new EventEmitter(), { header: 'Bearer secret' });
    const result = {
      web,
      request,
      get broken() {
        throw new Error('no');
      },
      data,
    };
    expect(decode(salvage(result))).toMatchObject({ data, request: '[not JSON]', broken: '[not JSON]' });
  });

  it('keeps the id beside 10 MB of bytes', () => {
    const kept = keep({ bytes: new Uint8Array(10_000_000), id: 7 }, LIMIT);
    expect([kept.id, jsonBytes(kept) <= LIMIT]).toEqual([7, true]);
  });

  it('keeps every digit of a JSON number, and never takes a text for one', () => {
    const text = '{"a":[9007199254740993,"9007199254740993",0.12345678901234567890123,1e400],"b":1}';
    expect(stringifyExactly(decode(throughLedger(salvage(parseExactly(text)))))).toBe(text);
  });

  it('is the same however a read spelt it', () => {
    const read = encodeExactly(
      { id: parseExactly('9007199254740993'), zero: -0, rows: [{ u: undefined }] },
      'before',
    );
    expect(differences(read, { id: '9007199254740993', zero: 0, rows: [{}] })).toEqual([]);
    expect(differences(read, { id: '9007199254740992', zero: 1, rows: [{ u: 1 }] })).toEqual([
      ['id'],
      ['zero'],
      ['rows'],
    ]);
    const absent = encodeExactly({ data: null, next: undefined, error: undefined }, 'before');
    expect([isAbsent(absent), isErrorReply(absent), isTrue('has(before.next)', { before: absent })]).toEqual([
      true,
      false,
      false,
    ]);
  });

  it('is its nearest JSON to rules, schemas and predicates, and itself to an undo', () => {
    const args = encodeExactly({ cents: 120n, due: new Date(0) }, 'args');
    expect(isTrue('args.cents == "120" && args.due.startsWith("1970")', { args })).toBe(true);
    expect(fill('${args.cents}', { args })).toBe('120');
    expect(argumentFault({ properties: { due: { type: 'string' } } }, args)).toBeUndefined();
    expect(holds({ path: '/cents', op: 'equals', value: '120' }, { after: args })).toBe(true);
    expect(decode(fillObject({ due: '${args.due}', note: '${"No. " + args.cents}' }, { args }))).toEqual({
      due: new Date(0),
      note: 'No. 120',
    });
  });
});

describe('a stand-in', () => {
  let kept = '';
  beforeEach(() => {
    const folder = join(scratch(), 'state');
    vi.stubEnv('PALINODE_STATE_DIR', folder);
    kept = join(folder, 'kept');
    return () => vi.unstubAllEnvs();
  });
  const saved = async (json) => {
    const stowed = stow(json, LIMIT);
    await stowed.save();
    return throughLedger(stowed.json);
  };

  it('hides every key, fits, is the same each time, and gives back exactly what it stands for', async () => {
    const text = fc.oneof(
      fc.string(),
      fc.constantFrom(
        `K=${KEY}\r\n\ud800`,
        standInFor('0'.repeat(64)),
        'é'.repeat(140_000),
        '"'.repeat(70_000),
      ),
    );
    const wide = Object.fromEntries(Array.from({ length: 20_000 }, (_, i) => [`field${i}`, i]));
    const part = fc.oneof(
      text,
      fc.array(text, { maxLength: 4 }),
      fc.dictionary(text, text, { maxKeys: 2, noNullPrototype: true }),
      fc.constantFrom(
        wide,
        Object.values(wide).map(() => 'sixteen letters.'),
        { pepper: 'p'.repeat(43) },
      ),
    );
    await fc.assert(
      fc.asyncProperty(fc.record({ a: part, b: part }, { noNullPrototype: true }), async (state) => {
        const json = await saved(state);
        expect([holdsOwnKey(JSON.stringify(json)), jsonBytes(json) <= LIMIT]).toEqual([false, true]);
        expect(JSON.stringify(stow(state, LIMIT).json) === JSON.stringify(json)).toBe(true);
        expect(JSON.stringify(await unstow(json)) === JSON.stringify(state)).toBe(true);
      }),
      { seed: 1, numRuns: 15 },
    );
  });

  it('is not used for what fits, and hides a key in a Buffer', async () => {
    const small = { content: 'x'.repeat(250_000) };
    expect(await saved(small)).toEqual(small);
    const json = await saved(encodeExactly({ file: Buffer.from(KEY) }, 'before'));
    expect(digestIn(json.file.value)).toBeDefined();
    expect(decode(await unstow(json))).toEqual({ file: Buffer.from(KEY) });
  });

  it('is not expanded where a text only imitates it', async () => {
    const genuine = await saved(KEY);
    expect(await unstow(await saved({ content: genuine }))).toEqual({ content: genuine });
  });

  it('is never filled from a copy that was altered, and the copy is mended when its text is next seen', async () => {
    const json = await saved(KEY);
    writeFileSync(join(kept, digestIn(json)), '"other"');
    await expect(unstow(json)).rejects.toThrow('has been altered');
    expect(await unstow(await saved(KEY))).toBe(KEY);
  });

  it("is its user's alone, and goes after its retention", async () => {
    const [old, fresh] = [await saved(`${KEY} 1`), await saved(`${KEY} 2`)];
    const file = join(kept, digestIn(old));
    expect([statSync(kept).mode & 0o077, statSync(file).mode & 0o077]).toEqual([0, 0]);
    const then = new Date(Date.now() - 91 * DAY);
    utimesSync(file, then, then);
    await prune();
    expect(readdirSync(kept)).toEqual([digestIn(fresh)]);
    await expect(unstow(old)).rejects.toThrow('has expired');
  });

  it('can be passed on by an expression, and never looked into', () => {
    const args = { content: standInFor('0'.repeat(64)) };
    expect(fillObject({ text: '${args.content}' }, { args })).toEqual({ text: args.content });
    expect(isTrue('has(args.content) && args.content != null && size(args) == 1', { args })).toBe(true);
  });

  it.each([
    'args.it.contains("x")',
    'size(args.it) > 1000',
    'has(args.it.locked)',
    'args.?it.?locked.orValue(false)',
    'args.it[?"locked"].hasValue()',
    'args.it[?0].hasValue()',
    '"locked" in args.it',
    'args.it in ["x"]',
    'args.it == "x"',
    'type(args.it) == list',
    'args.it.exists(one, true)',
    'args.list.exists(one, has(one.locked))',
    'args.list == [{}]',
    'args.keyed.exists(key, key.contains("x"))',
  ])('fails %s', (rule) => {
    const it = standInFor('0'.repeat(64));
    const args = { it, list: [it], keyed: { [it]: 1 } };
    expect(() => isTrue(rule, { args })).toThrow('looks into what stays with the worker');
  });
});
