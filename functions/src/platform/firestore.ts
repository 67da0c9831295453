import {
  type CollectionReference,
  type DocumentReference,
  type DocumentSnapshot,
  Firestore,
  type Query,
  type QueryDocumentSnapshot,
} from '@google-cloud/firestore';
import { documentId } from '../protocol/addresses.ts';
import { projectId } from './environment.ts';

export type Ref<T> = DocumentReference<T>;

let client: Firestore | undefined;

export function firestore(): Firestore {
  client ??= new Firestore({ projectId: projectId(), ignoreUndefinedProperties: true });
  return client;
}

export function collection<T>(fleet: string, path: string): CollectionReference<T> {
  return firestore().collection(`fleets/${fleet}/${path}`) as CollectionReference<T>;
}

export function document<T>(fleet: string, path: string, id: string): Ref<T> {
  return firestore().doc(`fleets/${fleet}/${path}/${documentId(id)}`) as Ref<T>;
}

export async function snapshots(refs: readonly Ref<unknown>[]): Promise<DocumentSnapshot[]> {
  return refs.length === 0 ? [] : firestore().getAll(...(refs as DocumentReference[]));
}

/** One round trip. */
export async function readAll<T>(refs: readonly Ref<T>[]): Promise<(T | undefined)[]> {
  return (await snapshots(refs)).map((snapshot) => snapshot.data() as T | undefined);
}

export async function read<T>(ref: Ref<T>): Promise<T | undefined> {
  return (await ref.get()).data();
}

const MOST_GATHERED = 300;
let gathering: { refs: Map<string, Ref<unknown>>; found: Promise<Map<string, DocumentSnapshot>> } | undefined;

/**
 * Reads that are asked for in one turn of the event loop share a round trip, and a document that several
 * want is read once. It starts after all of them asked, and one caller's documents are never split.
 */
export async function snapshotsSoon(wanted: readonly Ref<unknown>[]): Promise<DocumentSnapshot[]> {
  if (wanted.length === 0) return [];
  if (!gathering || gathering.refs.size >= MOST_GATHERED) {
    const refs = new Map<string, Ref<unknown>>();
    const found = new Promise(setImmediate).then(async () => {
      if (gathering?.refs === refs) gathering = undefined;
      return new Map((await snapshots([...refs.values()])).map((one) => [one.ref.path, one]));
    });
    gathering = { refs, found };
  }
  for (const ref of wanted) gathering.refs.set(ref.path, ref);
  const found = await gathering.found;
  return wanted.map(({ path }) => found.get(path) as DocumentSnapshot);
}

export async function readSoon<T>(ref: Ref<T>): Promise<T | undefined> {
  return (await snapshotsSoon([ref]))[0]?.data() as T | undefined;
}

/** Every result of a query, a page at a time. */
export async function* pages<T>(query: Query<T>, size = 500): AsyncGenerator<QueryDocumentSnapshot<T>[]> {
  let rest = query;
  for (;;) {
    const { docs } = await rest.limit(size).get();
    if (docs.length > 0) yield docs;
    if (docs.length < size) return;
    rest = query.startAfter(docs.at(-1));
  }
}

export async function queryAll<T>(query: Query<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const page of pages(query)) found.push(...page.map((snapshot) => snapshot.data()));
  return found;
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) =>
    items.slice(i * size, (i + 1) * size),
  );
}

const [NOT_FOUND, ALREADY_EXISTS, FAILED_PRECONDITION, ABORTED] = [5, 6, 9, 10];

export function isAlreadyThere(error: unknown): boolean {
  return (error as { code?: number } | undefined)?.code === ALREADY_EXISTS;
}

/** Someone else wrote first. */
export function isContention(error: unknown): boolean {
  const code = (error as { code?: number } | undefined)?.code ?? -1;
  return [NOT_FOUND, ALREADY_EXISTS, FAILED_PRECONDITION, ABORTED].includes(code);
}
