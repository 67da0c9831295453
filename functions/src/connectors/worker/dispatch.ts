// Which worker gets a call. The one that made the action comes first. Another may serve tools whose state is
// elsewhere, but its finding nothing shows only that it may be looking in the wrong place.
import { LRUCache } from 'lru-cache';
import { ref } from '../../ledger/documents.ts';
import { readPayloads } from '../../ledger/payloads.ts';
import { readSoon } from '../../platform/firestore.ts';
import type { Action, Contract } from '../../protocol/action.ts';
import { workerAudience } from '../../protocol/jobs.ts';
import { DAY, LIMITS, MINUTE } from '../../protocol/limits.ts';
import { holdsStandIn, untagged } from '../../protocol/values.ts';
import type { ConnectorCall, Outcome } from '../connector.ts';
import { signCall } from '../webhook.ts';
import { type Answered, type Audience, machineOf, offerJob } from './jobs.ts';

interface Home {
  fleet: string;
  connector: string;
  /** A built-in server, whose state no other machine has. */
  server?: string;
}

/** The worker that last served an action. Its read guards no other worker's write. */
interface Reader {
  machine: string;
  /** It has not shown that it sees what the action's own worker saw. */
  unsure: boolean;
  read: boolean;
  wrote: boolean;
}

type Reply = Answered | 'unclaimed' | 'unanswered';
type Ask = (audience: Audience, doubted?: boolean) => Promise<Reply>;

const RETRY_MS = 10_000;
const MOST_STRANGERS = 8;
const NO_SIGN =
  'The worker finds no sign of the action, and is not the one that made it. It may be looking in the wrong place.';

// Forgetting either costs only a wait, or a second look.
const readers = new LRUCache<string, Reader>({ max: 20_000, ttl: DAY });
/** For a worker that has gone: one that has seen what it left. */
const successors = new LRUCache<string, string>({ max: 5000, ttl: 10 * MINUTE });

export async function dispatch(home: Home, call: ConnectorCall): Promise<Outcome> {
  const { fleet, connector } = home;
  const { actionId, purpose, deadline, args } = call;
  const signed = signCall(call, { fleet, audience: workerAudience(connector) });
  if (Buffer.byteLength(signed.body) > LIMITS.storedBytes) {
    return { kind: 'failed', error: `The call is larger than a job's ${LIMITS.storedBytes} bytes.` };
  }
  const action = await readSoon(ref(fleet, 'actions', actionId));
  // Its states came from something other than a worker, so they hold no stand-ins to compare with.
  const literal = action?.via === 'intercept' && action.machine === undefined;
  const opens = !literal && holdsStandIn(args);
  if (opens && (purpose === 'act' || (await isImitated(fleet, action)))) {
    return { kind: 'failed', error: "The agent's text imitates a worker's stand-in, so it is not sent." };
  }
  if (purpose === 'act' && home.server === 'filesystem' && 'real' in args) {
    return { kind: 'failed', error: 'args.real is for the proxy to work out, and cannot be given.' };
  }
  // A worker that gives no label would take a stand-in or a tag for the value itself.
  const unable = opens || untagged(args) !== args ? [''] : [];
  const ask: Ask = ({ except = [], ...rest }, doubted = false) => {
    const audience = { ...rest, except: [...except, ...unable] };
    return offerJob(
      fleet,
      { ...signed, connector, actionId, purpose, literal, deadline, audience, doubted },
      call.signal,
    );
  };
  const errand = new Errand(home, actionId, action?.machine, ask);
  return purpose === 'observe' ? errand.read(action !== undefined) : errand.write(purpose === 'undo');
}

/** Only a worker makes stand-ins, and the arguments of `execute` do not come through one. */
async function isImitated(fleet: string, action: Action | undefined): Promise<boolean> {
  if (action?.via !== 'execute') return action === undefined;
  const [contract] = await readPayloads<[Contract]>(fleet, [action.contract]);
  return holdsStandIn(contract?.args);
}

class Errand {
  readonly #home: Home;
  readonly #maker: string | undefined;
  readonly #ask: Ask;
  readonly #keys: { reader: string; successor: string };

  constructor(home: Home, actionId: string, maker: string | undefined, ask: Ask) {
    this.#home = home;
    this.#maker = maker;
    this.#ask = ask;
    const prefix = `${home.fleet}/${home.connector}`;
    this.#keys = { reader: `${prefix}/${actionId}`, successor: `${prefix}/${maker}` };
  }

  async write(isUndo: boolean): Promise<Outcome> {
    const reader = readers.get(this.#keys.reader);
    const first = reader?.machine ?? this.#trusted();
    let reply = first === undefined ? 'unclaimed' : await this.#ask({ only: first });
    // An undo that a read has guarded waits for the next read, which may be another worker's.
    if (reply === 'unclaimed' && !(isUndo && reader?.read)) reply = await this.#ask(this.#anyone());
    const machine = typeof reply === 'string' ? first : reply.machine;
    if (reply !== 'unclaimed' && machine !== undefined) {
      readers.set(this.#keys.reader, { unsure: false, read: false, ...reader, machine, wrote: true });
    }
    return outcomeOf(reply);
  }

  /** `isRecorded` is false for the pre-state of a call that is yet to be decided. */
  async read(isRecorded: boolean): Promise<Outcome> {
    const reader = readers.get(this.#keys.reader);
    const keeps = reader && (reader.wrote || (!reader.unsure && !this.#maker));
    const first = keeps ? reader.machine : this.#trusted();
    if (first !== undefined) {
      // A successor may only have had a like copy of the one thing by which it proved itself.
      const reply = await this.#ask({ only: first }, !keeps && first !== this.#maker);
      if (reply === 'unanswered' || (reply !== 'unclaimed' && reply.sight !== 'nothing'))
        return this.#take(reply, keeps ? reader : { unsure: false, wrote: false });
      readers.delete(this.#keys.reader);
      successors.delete(this.#keys.successor);
    }
    return this.#readElsewhere(isRecorded);
  }

  async #readElsewhere(doubted: boolean): Promise<Outcome> {
    const passed: Answered[] = [];
    while (passed.length < MOST_STRANGERS) {
      const reply = await this.#ask(
        { ...this.#anyone(), except: passed.map(({ machine }) => machine) },
        doubted,
      );
      if (reply === 'unclaimed') break;
      if (reply === 'unanswered' || !doubted || reply.machine === this.#maker) return this.#take(reply);
      const { outcome, sight, machine } = reply;
      const isNear = this.#isNear(machine);
      // Its paths are absolute, so any process of the machine that may read them sees the same files.
      const sees = sight === 'left' || (isNear && this.#home.server === 'filesystem');
      if (outcome === 'succeeded' && (sees || sight !== 'nothing')) {
        if (sees && this.#maker) successors.set(this.#keys.successor, machine);
        const isOpen = sight === 'absent' || (sight === 'other' && !isNear);
        return this.#take(reply, { unsure: isOpen && !sees && this.#maker !== undefined, wrote: false });
      }
      passed.push(reply);
    }
    // A machine may come back. A process that has ended does not, so a person is told at once.
    const near = passed.find(({ machine }) => this.#isNear(machine));
    if (near?.outcome === 'succeeded') return { kind: 'failed', error: NO_SIGN };
    return outcomeOf(near ?? 'unclaimed');
  }

  #take(reply: Reply, { unsure, wrote } = { unsure: false, wrote: false }): Outcome {
    if (typeof reply !== 'string')
      readers.set(this.#keys.reader, { machine: reply.machine, unsure, read: true, wrote });
    const outcome = outcomeOf(reply);
    return unsure && outcome.kind === 'succeeded' ? { ...outcome, unsure } : outcome;
  }

  #trusted(): string | undefined {
    return successors.get(this.#keys.successor) ?? this.#maker;
  }

  #anyone(): Audience {
    return this.#home.server && this.#maker ? { on: machineOf(this.#maker) } : {};
  }

  #isNear(machine: string): boolean {
    return this.#maker === undefined || machineOf(this.#maker) === machineOf(machine);
  }
}

function outcomeOf(reply: Reply): Outcome {
  if (reply === 'unclaimed') return { kind: 'retry', error: 'waiting for worker', afterMs: RETRY_MS };
  if (reply === 'unanswered') return { kind: 'unknown', error: 'A worker took the call and gave no answer.' };
  const { outcome: kind, result = null, shown, error = 'The worker gave no reason.' } = reply;
  if (kind === 'succeeded') return { kind, result, ...(shown !== undefined && { shown }) };
  return kind === 'retry' ? { kind, error, afterMs: RETRY_MS } : { kind, error };
}
