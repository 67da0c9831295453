import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { redactFields, redactText } from '../../functions/src/triage/redact.ts';
import { address, readReport } from '../../functions/src/triage/report.ts';

function read(body: unknown, attributes: Record<string, string> = { fleet: 'acme', source: 'load' }) {
  const data = Buffer.from(
    body instanceof Uint8Array || typeof body === 'string' ? body : JSON.stringify(body),
  );
  const addressed = address({ id: '1', data: data.toString('base64'), attributes, publishedAt: 5000 });
  if ('refusal' in addressed) throw new Error(addressed.refusal);
  return { fleet: addressed.fleet, ...readReport(addressed, 5000, []) };
}

describe('redaction', () => {
  it.each([
    ['sent to ana.o+x@mail.example.co.uk.', 'ana.o'],
    ['sent to zoë@exämple.de', 'zoë'],
    ['GET /users?u=ana%40example.com', 'ana'],
    ['sent to ana\u200b@\u001b[31mexample.com', 'ana'],
    ['sent to ａｎａ＠example.com', 'ana'],
    ['postgres://etl:p@ss/w0rd@db:5432/x', 'w0rd'],
    ['host=db password=correct horse', 'horse'],
    ['{"api_key": "a \\" b,c"}', 'b,c'],
    ['body was "{\\"client_secret\\": \\"a,bcd\\"}"', 'bcd'],
    ["{'last_name': 'Okafor'}", 'Okafor'],
    ['curl -H "X: Bearer abc.def-123"', 'abc.def'],
    ['got eyJhbGciOi.eyJzdWIi.c2ln', 'eyJzdWIi'],
    [`using ${['sk', 'live', 'abcdefgh'].join('_')}`, 'abcdefgh'],
    [`using pal_acme_${'a1'.repeat(12)}_${'b2'.repeat(24)}`, 'b2b2'],
    ['using qX7pLm/K2vRt9Yw+Bn4cZh/Jd8sFg1Ae', 'K2vRt9Yw'],
    [`-----BEGIN ${'PRIVATE'} KEY-----\nabc\ndef`, 'def'],
    ['DETAIL: Failing row contains (7, Ana Okafor, null).', 'Okafor'],
    ['DETAIL: Key (name)=(Ana Okafor) already exists.', 'Okafor'],
    ['started with DB_PASS=hunter2', 'hunter2'],
    ['loader --db-password hunter2 --table orders', 'hunter2'],
    ["Command '['loader', '--api-key', 'hunter 2']' returned 1", /hunter| 2/],
    ["STATEMENT: CREATE ROLE etl PASSWORD 'hunter''s two'", /hunter|two/],
    ["[SQL: INSERT INTO people VALUES (%s, %s)]\n[parameters: (7, 'Ana Okafor')]", 'Okafor'],
    ['card 4242 4242 4242 4242 declined', '4242'],
    ['paid to DE89 3704 0044 0532 0130 00', '3704'],
    ['id 078-05-1120', '1120'],
    ['call +44 20 7946 0958 or (212) 555-0142', /7946|0142/],
    ['from 192.0.2.7 and 2001:db8::7', /192|db8/],
  ])('hides what is private in %j', (text, secret) => {
    expect(redactText(text)).not.toMatch(secret);
  });

  it.each([
    'password authentication failed; checks passed: 3, bypass=false, loader --table orders',
    'column "email_address" of relation "customers" does not exist',
    '2027-01-04T03:00:07.123+01:00 job orders_daily_load_2027_01_04_partition failed after 1200 rows',
    'File "/usr/lib/python3/dist-packages/sqlalchemy/engine/base.py", line 1967, in _exec_single_context',
    'org.springframework.dao.DataIntegrityViolationException: value too long for type character varying(40)',
  ])('leaves what a diagnosis needs in %j', (text) => {
    expect(redactText(text)).toBe(text);
  });

  it("leaves out all that lies under a private field, or under one of the operator's", () => {
    const details = { table: 'orders', credentials: { a: ['x'] }, row: { 'mrn.v2': 7 } };
    expect(redactFields(details, ['mrn.v2'])).toBe(
      'table: orders\ncredentials: [redacted]\nrow.mrn.v2: [redacted]',
    );
  });

  it('hides any email address among any words', async () => {
    await fc.assert(
      fc.property(fc.lorem(), fc.emailAddress(), fc.lorem(), (before, email, after) => {
        expect(redactText(`${before} ${email} ${after}`)).not.toContain(email);
      }),
      { seed: 8 },
    );
  });

  it.each([
    'a',
    '1',
    'a@',
    'a%40',
    'a.',
    '://a:',
    'eyJ',
    'token',
    '--a',
    "password '",
    'token="\\',
    '-----BEGIN KEY-----',
    '+1 ',
    'ffff:',
    'AB12 ',
  ])('gets through the largest report made of %j', (piece) => {
    expect(read(piece.repeat(500_000 / piece.length)).text.length).toBeLessThan(8100);
  });
});

describe('reading a report', () => {
  const entry = (job: string, payload: object) => ({
    logName: 'projects/p/logs/stderr',
    labels: { palinode_fleet: 'acme' },
    timestamp: '1970-01-01T00:00:01.123456789Z',
    resource: { type: 'cloud_run_job', labels: { job_name: job, instance: crypto.randomUUID() } },
    ...payload,
  });

  it.each([
    [{ textPayload: 'No such column' }],
    [{ jsonPayload: { message: 'No such column', table: 'orders' } }],
    [{ protoPayload: { status: { message: 'No such column' } } }],
  ])('reads the log entry %j', (payload) => {
    expect(read(entry('load', payload), {})).toMatchObject({
      ...{ fleet: 'acme', source: 'projects/p/logs/stderr', at: 1123 },
      text: expect.stringMatching(/^No such column\n.*job_name: load$/s),
    });
  });

  it('takes reports that differ only in times, counts and ids for one failure', async () => {
    const failure = (at: number, id: string, n: number) =>
      read(`${new Date(at).toISOString()} job ${id} lost ${n} rows in ${n}ms`).fingerprint;
    const first = failure(0, 'f191706c-7634-4029-8553-c738eae30f35', 1);
    await fc.assert(
      fc.property(fc.integer({ min: 0, max: 4e12 }), fc.uuid(), fc.nat(), (at, id, n) => {
        expect(failure(at, id, n)).toBe(first);
      }),
      { seed: 8, numRuns: 2000 },
    );
    expect(read({ message: 'a', key: 'k' }).fingerprint).toBe(read({ message: 'b', key: 'k' }).fingerprint);
  });

  it('tells failures apart by their names, their source and their job', () => {
    const reports = [
      read('No column col1'),
      read('No column col2'),
      read('No column col1', { fleet: 'acme', source: 'other' }),
      ...['load', 'export'].map((job) => read(entry(job, { textPayload: 'Killed' }), {})),
    ];
    expect(new Set(reports.map(({ fingerprint }) => fingerprint)).size).toBe(5);
  });

  it('keeps both ends of a long trace, and never dates a report after its publication', () => {
    const { text, at } = read({ message: `First ${'frame '.repeat(5000)}Last`, at: '2030-01-01' });
    expect([text.slice(0, 5), text.slice(-4), at]).toEqual(['First', 'Last', 5000]);
  });

  it('refuses a message over its limit, and calls one unreadable that is nested too deeply', () => {
    expect(() => read('a'.repeat(600_000))).toThrow(/over the limit/);
    expect(read(`${'['.repeat(10_000)}${']'.repeat(10_000)}`).fault).toMatch(/nested/);
  });

  it('makes well-formed text of any bytes and any JSON', async () => {
    await fc.assert(
      fc.property(
        fc.oneof(fc.uint8Array(), fc.json(), fc.record({ message: fc.string({ unit: 'binary' }) })),
        (body) => {
          expect(read(body).text.isWellFormed()).toBe(true);
        },
      ),
      { seed: 8 },
    );
  });
});
