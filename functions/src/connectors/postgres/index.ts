import { z } from 'zod';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { IgnoredFields, JOURNAL_MS, recordManifests } from '../records/manifests.ts';

const Table = z
  .string()
  .regex(
    /^([A-Za-z_]\w{0,62}\.)?[A-Za-z_]\w{0,62}$/,
    'must be a table, such as contacts or billing.invoices',
  );

const Settings = z
  .strictObject({
    urlSecret: SecretName.default('POSTGRES_URL').describe('Holds postgres://user:password@host/database.'),
    caSecret: SecretName.optional().describe("Holds the certificate of the server's authority, as PEM."),
    tables: z.array(Table).min(1).max(200),
    journal: Table.optional().describe('A table that records each call, which settles a lost reply.'),
    ignore: IgnoredFields,
  })
  .refine(({ tables, journal }) => !tables.some((table) => bare(table) === bare(journal)), {
    path: ['journal'],
    error: 'must not be one of the tables that agents may change',
  });
export type Settings = z.infer<typeof Settings>;

const Key = z
  .record(z.string(), z.union([z.string(), z.number(), z.boolean()]))
  .describe('The columns of the primary key, such as {"id": 7}.');

export const postgres: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 5,
  manifests: ({ tables, ignore }) =>
    recordManifests(tables, {
      noun: 'row',
      key: Key,
      ignore,
      ordered: true,
      migrates: true,
      create: { tool: 'insert', choosesKey: true },
    }),
  deduplicatesMs: ({ journal }) => (journal ? JOURNAL_MS : 0),
  journals: ({ journal }) => journal !== undefined,
  rehearses: true,
  readsExactly: true,
  open: async (settings, home) => (await import('./client.ts')).openPostgres(settings, home),
};

function bare(table: string | undefined): string | undefined {
  return table?.split('.').at(-1);
}
