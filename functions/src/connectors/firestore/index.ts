import { z } from 'zod';
import { isLocal, isLoopback } from '../../platform/environment.ts';
import { OWN_COLLECTIONS } from '../../protocol/addresses.ts';
import type { ConnectorType } from '../connector.ts';
import { IgnoredFields, JOURNAL_MS, recordManifests } from '../records/manifests.ts';

// Refused in every project and database, since any of them may hold a Palinode.
const Collection = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,99}$/, 'must be the name of a top-level collection')
  .refine((name) => !OWN_COLLECTIONS.includes(name), "is where Palinode's own data is");

const Settings = z
  .strictObject({
    collections: z.array(Collection).min(1).max(200),
    project: z
      .string()
      .regex(/^[a-z][a-z\d-]{4,61}$/, 'must be a Google Cloud project id')
      .optional()
      .describe("Palinode's own, unless given."),
    database: z
      .string()
      .regex(/^(\(default\)|[a-z][a-z\d-]{3,62})$/, 'must be a database id')
      .default('(default)'),
    // Never another address in the cloud: the functions' own credentials would go there.
    emulatorHost: z
      .string()
      .refine(
        (host) => isLocal() && isLoopback(URL.parse(`http://${host}`)?.hostname ?? ''),
        'must be a loopback host and port, under the emulator',
      )
      .optional(),
    journal: Collection.optional().describe(
      'A collection that records each call, which settles a lost reply.',
    ),
    ignore: IgnoredFields,
  })
  .refine(({ collections, journal }) => !collections.some((name) => name === journal), {
    path: ['journal'],
    error: 'must not be one of the collections that agents may change',
  });
export type Settings = z.infer<typeof Settings>;

const SEGMENT = '(?!\\.\\.?(?:/|$)|__[^/]*__(?:/|$))[^/]+';
export const Key = z
  .string()
  .max(1500)
  .regex(
    new RegExp(`^${SEGMENT}(?:/${SEGMENT}/${SEGMENT})*$`),
    'must be a document id, or id/subcollection/id',
  )
  .describe('A document id, or a path below one such as alice/orders/7.');

export const firestore: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 32,
  manifests: ({ collections, ignore }) =>
    recordManifests(collections, {
      noun: 'document',
      key: Key,
      ignore,
      create: { tool: 'create', choosesKey: false },
    }),
  deduplicatesMs: ({ journal }) => (journal ? JOURNAL_MS : 0),
  journals: ({ journal }) => journal !== undefined,
  rehearses: true,
  readsExactly: true,
  open: async (settings, home) => (await import('./client.ts')).openFirestore(settings, home),
};
