import { setTimeout as sleep } from 'node:timers/promises';
import type { DocumentSnapshot } from '@google-cloud/firestore';
import { randomId } from '../../platform/digest.ts';
import { collection, document, isContention, pages, type Ref } from '../../platform/firestore.ts';
import { openKeys, sealKeys } from '../../platform/sealed-keys.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { JobAnswer, SignedJob } from '../../protocol/jobs.ts';
import { type Json, jsonBytes } from '../../protocol/json.ts';
import { LIMITS, MINUTE } from '../../protocol/limits.ts';

/**
 * What a worker's read shows of an action that was made elsewhere. `left`: what the action left. `nothing`: no sign
 * of it. `absent`: no resource, which a worker in the wrong place would find as well. `other`: neither.
 */
export type Sight = 'left' | 'nothing' | 'absent' | 'other';

/** Which workers may take a job, by their labels. One that gives no label has the empty one. */
export interface Audience {
  only?: string;
  /** Any place on this machine. */
  on?: string;
  except?: string[];
}

export interface Offer extends SignedJob {
  connector: string;
  actionId: string;
  deadline: number;
  audience: Audience;
  /** Its answer is given a `Sight`. */
  doubted: boolean;
}

export interface Answered extends JobAnswer {
  machine: string;
  sight?: Sight;
}

/** `jobs/{id}`. It holds arguments, so it lasts only as long as its call. */
export interface Job extends Offer {
  /** The agent and the claim of the one worker that may make the call. */
  claimedBy: string | null;
  machine?: string;
  /** An `Answered`, as text. */
  answer?: string;
}

export function machineOf(label: string): string {
  return label.split('/', 1)[0] ?? '';
}

function isFor({ only, on, except = [] }: Audience = {}, label: string): boolean {
  return (
    (only ?? label) === label && (on ?? machineOf(label)) === machineOf(label) && !except.includes(label)
  );
}

/** A worker that is online is offered a job within one pause, so this need only cover that and two of its requests. */
const CLAIM_MS = 3000;
const LONGEST_PAUSE_MS = 500;

/** Offers a job, and gives the answer. `unclaimed` is certain: no worker has it, or can get it. */
export async function offerJob(
  fleet: string,
  job: Offer,
  signal: AbortSignal,
): Promise<Answered | 'unclaimed' | 'unanswered'> {
  const ref = document<Job>(fleet, 'jobs', randomId());
  const { writeTime } = await ref.create({ ...job, body: sealKeys(job.body), claimedBy: null });
  let answer = await answerTo(ref, CLAIM_MS, signal);
  if (!answer) {
    if (await won(ref.delete({ lastUpdateTime: writeTime }))) return 'unclaimed';
    answer = (await answerTo(ref, job.deadline - Date.now(), signal)) ?? (await ref.get()).data()?.answer;
  }
  // The answer must not be lost to a failed deletion, which `dropExpiredJobs` makes good.
  await ref.delete().catch(() => undefined);
  return answer ? openKeys(JSON.parse(answer)) : 'unanswered';
}

function answerTo(ref: Ref<Job>, waitMs: number, signal: AbortSignal): Promise<string | undefined> {
  return firstSeen(waitMs, signal, async () => (await ref.get()).data()?.answer);
}

/** Only ids: a worker that went away while it waited has taken nothing with it. */
export async function openJobs(
  { fleet, connector, machine }: { fleet: string; connector: string; machine: string },
  waitMs: number,
  signal: AbortSignal,
): Promise<string[]> {
  const query = collection<Job>(fleet, 'jobs')
    .where('connector', '==', connector)
    .where('claimedBy', '==', null);
  const live = (docs: DocumentSnapshot<Job>[]): string[] | undefined => {
    const ids = docs
      .filter((job) => job.get('deadline') > Date.now() && isFor(job.get('audience'), machine))
      .map(({ id }) => id);
    return ids.length > 0 ? ids : undefined;
  };
  return (await firstSeen(waitMs, signal, async () => live((await query.get()).docs))) ?? [];
}

export interface Claimant {
  fleet: string;
  id: string;
  by: string;
  machine: string;
  /** Throws unless the claimant is one of this connector's workers. */
  admit(connector: string): void;
}

export async function claimJob(claimant: Claimant): Promise<SignedJob> {
  const { job, update } = await load(claimant);
  const late = job.deadline <= Date.now() || job.answer !== undefined;
  const { by, machine } = claimant;
  const open = job.claimedBy === null && isFor(job.audience, machine);
  if (late || !(job.claimedBy === by || (open && (await update({ claimedBy: by, machine }))))) {
    throw new PalinodeError('wrong_state', "The job is past its deadline, or is another worker's.");
  }
  return { body: openKeys(job.body), token: job.token, purpose: job.purpose, literal: job.literal };
}

export async function answerJob(
  claimant: Claimant,
  given: JobAnswer,
  sightOf: (job: Job, read: Json) => Promise<Sight | undefined>,
): Promise<void> {
  if (jsonBytes(given) > LIMITS.storedBytes) {
    throw new PalinodeError(
      'too_large',
      `The answer is larger than the limit of ${LIMITS.storedBytes} bytes.`,
    );
  }
  const { job, update } = await load(claimant);
  if (job.claimedBy !== claimant.by)
    throw new PalinodeError('wrong_state', 'The job is not yours to answer.');
  if (job.answer !== undefined) return;
  const judged = job.doubted && given.outcome === 'succeeded';
  const sight = judged ? await sightOf(job, given.result ?? null) : undefined;
  const answer = JSON.stringify({ ...given, machine: job.machine ?? '', sight } satisfies Answered);
  await update({ answer, body: '', token: '' });
}

/** Jobs whose caller was killed before it could delete them. Few exist at once, so `deadline` needs no index. */
export async function dropExpiredJobs(fleet: string, now: number): Promise<void> {
  for await (const page of pages(collection<Job>(fleet, 'jobs').select('deadline'), 50)) {
    const expired = page.filter((job) => job.get('deadline') < now - MINUTE);
    await Promise.all(expired.map(({ ref }) => ref.delete()));
  }
}

async function load({ fleet, id, admit }: Claimant) {
  const ref = document<Job>(fleet, 'jobs', id);
  const snapshot = await ref.get();
  const job = snapshot.data();
  if (!job) throw new PalinodeError('not_found', 'The job has ended or been withdrawn.');
  admit(job.connector);
  return {
    job,
    update: (set: Partial<Job>) => won(ref.update(set, { lastUpdateTime: snapshot.updateTime })),
  };
}

async function won(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (isContention(error)) return false;
    throw error;
  }
}

/**
 * Looks until something is seen, the time is up or the signal aborts. It is no listener, because the
 * emulator can fail any commit that coincides with the end of one, after applying it.
 */
async function firstSeen<T>(
  waitMs: number,
  signal: AbortSignal,
  look: () => Promise<T | undefined>,
): Promise<T | undefined> {
  const until = Date.now() + waitMs;
  for (let pauseMs = 10; !signal.aborted; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    const seen = await look();
    if (seen !== undefined || Date.now() >= until) return seen;
    await sleep(pauseMs);
  }
  return undefined;
}
