// On the API's own client: the usual one retries commits, and cannot tell the double 1.0 from the integer 1.
import { type protos, v1 } from '@google-cloud/firestore-api';
import { credentials, status } from '@grpc/grpc-js';
import pLimit from 'p-limit';
import { derivedId } from '../../platform/digest.ts';
import { isLocal, projectId } from '../../platform/environment.ts';
import { standInCredentials } from '../../platform/stand-in.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { Json, JsonObject } from '../../protocol/json.ts';
import type { Connector, ConnectorHome, Rehearsal } from '../connector.ts';
import { JOURNAL_MS } from '../records/manifests.ts';
import { Forgotten, type HeldRecord, type RecordSet, recordTools } from '../records/tools.ts';
import {
  byName,
  connectorOf,
  fail,
  type Mishap,
  Plan,
  type Tool,
  type ToolCall,
  tool,
  tryAgain,
  verdictOn,
} from '../tools.ts';
import { refuseOrphans } from './descendants.ts';
import { Key, type Settings } from './index.ts';
import { decodeFields, encodeFields } from './values.ts';

type Write = protos.google.firestore.v1.IWrite;
type Document = protos.google.firestore.v1.IDocument;

const NAME = 'Firestore';
const READS_AT_ONCE = 32;

/** Every fleet's calls run as one service account, so only whoever sets secrets can say what a fleet may reach. */
export const ALLOWED = 'FIRESTORE_ALLOW';

export async function openFirestore(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const { collections, journal, project = projectId() } = settings;
  const database = `projects/${project}/databases/${settings.database}`;
  const client = new v1.FirestoreClient(isLocal() ? await emulatorOptions(settings) : { projectId: project });

  async function documentName(collection: string, key: Json | undefined): Promise<string> {
    await requireAllowed(home, `${project}/${settings.database}`, collection);
    const path = Key.safeParse(key).data ?? fail('args.key: must be a document id, or id/subcollection/id');
    return `${database}/documents/${collection}/${path}`;
  }

  /** A plain get answers NOT_FOUND for a missing database too, which must not pass for a missing document. */
  async function get(name: string, call: ToolCall): Promise<Document | undefined> {
    const replies = client.batchGetDocuments({ database, documents: [name] }, callOptions(call));
    for await (const { found, missing } of replies) if (found || missing) return found ?? undefined;
    throw new Error('Firestore said nothing of the document.');
  }

  const entryOf = (idempotencyKey: string): Promise<string> =>
    documentName(journal ?? '', derivedId(home.fleet, idempotencyKey));

  const documentsOf = (collection: string): RecordSet => ({
    async read(key, call) {
      return fieldsOf(await get(await documentName(collection, key), call));
    },
    async change(key, call, act) {
      const name = await documentName(collection, key);
      // In this order: a change that shows in the document then shows in the journal too.
      const found = await get(name, call);
      const entry = journal && (await entryOf(call.idempotencyKey));
      const earlier = entry && (await get(entry, call));
      if (earlier) return JSON.parse(String(decodeFields(earlier.fields).result));

      const writes: Write[] = [];
      const result = await act({
        ...holdDocument(name, key ?? null, found, writes),
        refuseOrphans: (since) =>
          refuseOrphans(client, { document: found ?? { name }, since }, callOptions(call)),
      });
      if (entry) {
        const expireAt = { $timestamp: new Date(Date.now() + JOURNAL_MS).toISOString() };
        const fields = encodeFields({ result: JSON.stringify(result), expireAt });
        writes.push({ update: { name: entry, fields }, currentDocument: { exists: false } });
      }
      call.commit();
      await client.commit({ database, writes }, callOptions(call));
      return result;
    },
  });

  /** Reads documents, and keeps in `played` what each call would leave of them. */
  const rehearsedOf = (collection: string, played: Map<string, JsonObject | null>): RecordSet => ({
    ...documentsOf(collection),
    async change(key, call, act) {
      const name = await documentName(collection, key);
      const found = await get(name, call);
      const now = played.has(name) ? (played.get(name) ?? null) : fieldsOf(found);
      const isGone = (below: string): boolean => played.get(below) === null;
      return act({
        now,
        async insert(record) {
          played.set(name, record);
          return { key: key ?? null, record };
        },
        async update(fields, absent) {
          const kept = Object.entries({ ...now, ...fields }).filter(([field]) => !absent.includes(field));
          played.set(name, Object.fromEntries(kept));
          return Object.fromEntries(kept);
        },
        remove: async () => void played.set(name, null),
        refuseOrphans: (since) =>
          refuseOrphans(client, { document: found ?? { name }, since, isGone }, callOptions(call)),
      });
    },
  });

  const toolsOver = (setOf: (collection: string) => RecordSet): Record<string, Tool> =>
    Object.assign({}, ...collections.map((name) => recordTools(name, setOf(name), settings.ignore)));

  const rehearse = tool(Plan, async ({ calls }, rehearsal) => {
    const played = new Map<string, JsonObject | null>();
    const play = byName(
      NAME,
      toolsOver((collection) => rehearsedOf(collection, played)),
    );
    const verdicts: Rehearsal = calls.map(() => null);
    // Only calls under one top-level document bear on each other.
    const lanes = Map.groupBy(calls.entries(), ([, { args }]) => String(args.key).split('/')[0]);
    await pLimit(READS_AT_ONCE).map(lanes.values(), async (lane) => {
      for (const [at, planned] of lane) verdicts[at] = await verdictOn(planned, rehearsal, interpret, play);
    });
    return verdicts;
  });

  const forget = tool(Forgotten, async ({ keys }, call) => {
    const writes = await Promise.all(keys.map(async (key) => ({ delete: await entryOf(key) })));
    await client.commit({ database, writes }, callOptions(call));
    return null;
  });

  return connectorOf({
    name: NAME,
    tools: { ...toolsOver(documentsOf), rehearse, ...(journal && { forget }) },
    interpret,
    close: () => client.close(),
  });
}

function fieldsOf(found: Document | undefined): JsonObject | null {
  return found ? decodeFields(found.fields) : null;
}

/** Asked at each call, so that taking a collection away needs no new configuration. */
async function requireAllowed(home: ConnectorHome, database: string, collection: string): Promise<void> {
  const listed = await home.secret(ALLOWED).catch((error) => {
    if (!(error instanceof PalinodeError)) throw error;
    if (error.code === 'unavailable') tryAgain(error.message, 1000);
    return fail(`${error.message} It lists the collections that this fleet may reach.`);
  });
  const allowed = listed
    .split(/[\s,]+/)
    .map((entry) => (entry.includes('/') ? entry : `${projectId()}/(default)/${entry}`));
  if (!allowed.includes(`${database}/${collection}`)) {
    fail(`This fleet's secret ${ALLOWED} does not list ${database}/${collection}.`);
  }
}

/** Stages writes that commit only if the document is still as it was read. */
function holdDocument(name: string, key: Json, found: Document | undefined, writes: Write[]): HeldRecord {
  const now = fieldsOf(found);
  const currentDocument = found ? { updateTime: found.updateTime } : { exists: false };
  return {
    now,
    async insert(given) {
      const fields = encodeFields(given);
      writes.push({ update: { name, fields }, currentDocument });
      return { key, record: decodeFields(fields) };
    },
    async update(given, absent) {
      const kept = Object.entries(given).filter(([field]) => !absent.includes(field));
      const fields = encodeFields(Object.fromEntries(kept));
      // Quoted, so that a dot in a name is part of the name.
      const fieldPaths = Object.keys(given).map((field) => `\`${field.replace(/[\\`]/g, '\\$&')}\``);
      writes.push({ update: { name, fields }, updateMask: { fieldPaths }, currentDocument });
      return { ...now, ...decodeFields(fields) };
    },
    async remove() {
      writes.push({ delete: name, currentDocument });
    },
  };
}

async function emulatorOptions({ emulatorHost = process.env.FIRESTORE_EMULATOR_HOST }: Settings) {
  const { hostname, port } = new URL(`http://${emulatorHost}`);
  const address = { servicePath: hostname, port: Number(port), sslCreds: credentials.createInsecure() };
  return { ...address, ...(await standInCredentials()) };
}

function callOptions({ deadline }: ToolCall) {
  const headers = isLocal() ? { authorization: 'Bearer owner' } : {};
  return { retry: null, timeout: Math.max(1, deadline - Date.now()), otherArgs: { headers } };
}

function interpret(thrown: unknown): Mishap | undefined {
  const { code, details } = thrown as { code?: unknown; details?: string };
  if (typeof code !== 'number') return undefined;
  const error = `Firestore answered ${status[code]}: ${details}`;
  const is = (...codes: status[]): boolean => codes.includes(code);
  // A missed precondition: the next try reads the document again, and judges what has changed.
  if (is(status.FAILED_PRECONDITION, status.ALREADY_EXISTS, status.ABORTED))
    return { kind: 'retry', error, afterMs: 200 };
  if (is(status.RESOURCE_EXHAUSTED)) return { kind: 'retry', error, afterMs: 1000 };
  const refused = is(
    status.INVALID_ARGUMENT,
    status.PERMISSION_DENIED,
    status.UNAUTHENTICATED,
    status.NOT_FOUND,
  );
  return { kind: refused ? 'failed' : 'unknown', error };
}
