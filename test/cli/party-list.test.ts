import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CliError } from '../../sdk/cli/exit.ts';
import { readText } from '../../sdk/cli/files.ts';
import { readPartyList } from '../../sdk/cli/party-list.ts';
import { useFolder } from './palinode.ts';

const file = useFolder();
const read = async (content, options) =>
  readPartyList('list.csv', await readText(file('list.csv', content)), options);
const partiesOf = async (content, options) =>
  (await read(content, options)).parties.map(({ party }) => party);

const PLAIN = 'vendor,account\nAcme,00123456\n"Müller, Söhne",DE89370400440532013000\n';
const VENDORS = [
  { party: '00123456', payee: 'Acme' },
  { party: 'DE89370400440532013000', payee: 'Müller, Söhne' },
];

describe('a vendor list reads the same', () => {
  it.each(
    Object.entries({
      'as plain CSV': PLAIN,
      'with semicolons': 'vendor;account\nAcme;00123456\nMüller, Söhne;DE89370400440532013000\n',
      'with tabs': 'vendor\taccount\nAcme\t00123456\nMüller, Söhne\tDE89370400440532013000',
      'with a byte-order mark': `\uFEFF${PLAIN}`,
      'in UTF-16': Buffer.from(`\uFEFF${PLAIN}`, 'utf16le'),
      'with CRLF': PLAIN.replaceAll('\n', '\r\n'),
      'with CR alone': PLAIN.replaceAll('\n', '\r'),
      'whatever the case and spacing of its header': PLAIN.replace(
        'vendor,account',
        ' VENDOR Name , Account_No.',
      ),
      'with empty rows': PLAIN.replaceAll('\n', '\n\n,\n'),
      'under a title': `Vendor\nExported by finance, 4 January\n\n${PLAIN}`,
      'under a title, with CRLF': `"Approved\nvendors",\n,\n${PLAIN}`.replaceAll('\n', '\r\n'),
      "under Excel's sep line": `sep=,\n${PLAIN}`,
      'with leading zeros guarded by a formula': PLAIN.replace('00123456', '="00123456"'),
      'with leading zeros guarded by an apostrophe': PLAIN.replace('00123456', "'00123456"),
      'pasted twice': PLAIN + PLAIN,
      'inside a Markdown fence': `\`\`\`csv\n${PLAIN}\`\`\`\n`,
    }),
  )('%s', async (_how, content) => {
    expect((await read(content)).parties).toEqual(VENDORS);
  });

  it('whatever its names hold, under any delimiter', async () => {
    const name = fc.stringMatching(/^[A-Zü][a-z ,;|"']{0,12}x$/);
    const rows = fc.uniqueArray(fc.tuple(name, fc.stringMatching(/^0\d{1,25}$/)), {
      minLength: 1,
      selector: String,
    });
    const quote = (cell) => `"${cell.replaceAll('"', '""')}"`;
    await fc.assert(
      fc.property(rows, fc.constantFrom(',', ';', '\t', '|'), (cells, delimiter) => {
        const text = [['Payee', 'IBAN'], ...cells].map((row) => row.map(quote).join(delimiter)).join('\r\n');
        expect(readPartyList('f', text).parties).toEqual(cells.map(([payee, party]) => ({ party, payee })));
      }),
      { seed: 1 },
    );
  });
});

it('takes a bare list, one party to a line', async () => {
  expect(await partiesOf('# from the bank\nbad@example.com\r\n\r\n007\n"Evil, Inc."\n')).toEqual([
    'bad@example.com',
    '007',
    'Evil, Inc.',
  ]);
  expect(await partiesOf('Evil, Inc.\nparty\n', { header: false })).toEqual(['Evil, Inc.', 'party']);
});

it('leaves out a line that begins with # only where it is a comment, and says which', async () => {
  expect(await partiesOf('#,Vendor,Account\n1,Acme,007\n')).toEqual(['007']);
  const table = await read('# January\nVendor,Account\n#1 Plumbing,007\n#Acme,008\n# a, b, c\n#N/A,009\n');
  expect([table.parties, table.skipped]).toEqual([
    [{ party: '007', payee: '#1 Plumbing' }, { party: '009' }],
    [4, 5],
  ]);
  expect(await read('#4471\n#general\n')).toMatchObject({ parties: [{ party: '#4471' }], skipped: [2] });
});

it('takes every column that identifies a party, unless one is named', async () => {
  const text = 'Name;E-mail;IBAN;Source\nAcme;a@example.com;GB001;bank\n';
  expect((await read(text)).parties).toEqual([
    { party: 'a@example.com', payee: 'Acme', source: 'bank' },
    { party: 'GB001', payee: 'Acme', source: 'bank' },
  ]);
  expect(await partiesOf(text, { column: 'iban' })).toEqual(['GB001']);
  expect(await partiesOf('Firma;Konto\nAcme;0042\n', { column: 'Konto' })).toEqual(['0042']);
});

it('names the rows that it leaves out', async () => {
  expect(await read('vendor,account\nAcme,1\nGlobex,n/a\nTotal,\n')).toMatchObject({
    parties: [{ party: '1' }],
    skipped: [3, 4],
  });
});

it.each([
  [
    'vendor,account\nAcme,1.23457E+15\n',
    /line 2: 1.23457E\+15 is an account that a spreadsheet took for a number/,
  ],
  ['vendor,account\nAcme, Inc.,00123\n', /line 2: the row has more cells than the header/],
  ['vendor,account\n"Acme,00123\nGlobex,456\n', /not well-formed CSV/],
  ['Firma;Konto\nAcme;0042\n', /line 1: there are several columns.*--column/],
  [Buffer.from('vendor\nMüller\n', 'latin1'), /line 2: this is not UTF-8/],
  [`party\n${'x'.repeat(1001)}\n`, /line 2: a value is over the limit of 1,000/],
  ['vendor,account\n', /lists no party/],
])('refuses what it would have to guess: %#', async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});

it('never fails but with a message of its own', async () => {
  const piece = fc.constantFrom('party', 'name', ',', ';', '"', '\n', '\r', '\t', '#', ' ', '0', '=', 'é');
  await fc.assert(
    fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
      try {
        for (const { party } of readPartyList('f', pieces.join('')).parties)
          expect(party.trim()).not.toBe('');
      } catch (error) {
        if (!(error instanceof CliError)) throw error;
      }
    }),
    { seed: 2, numRuns: 1000 },
  );
});
