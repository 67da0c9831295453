// The largest inputs of the functions that ask Gemini or Model Armor, and the fakes that answer them.
import { randomBytes } from 'node:crypto';
import type { ScreenReply } from '../../functions/src/protocol/judgement.ts';
import { LIMITS } from '../../functions/src/protocol/limits.ts';
import type { Case } from '../../functions/src/protocol/repair.ts';
import { startFakeArmor } from '../../scenarios/fakes/armor.ts';
import { debaters, partOf, stepOf } from '../../scenarios/fakes/debaters.ts';
import { type GeminiBehaviour, type GeminiRequest, startFakeGemini } from '../../scenarios/fakes/gemini.ts';
import { waitFor } from '../stack/wait.ts';
import type { Bench } from './bench.ts';
import type { Business } from './business.ts';
import { insist } from './figures.ts';
import { LARGEST_ARGS, prose, ROOM, type Served } from './largest-calls.ts';
import { post, type ServedFunction } from './served-function.ts';

const LARGEST_REPORT = 512 * 1024;

const debate = debaters({
  detector: () => ({ kind: 'configuration', summary: 'A booking is missing.' }),
  proposer: () => ({
    summary: 'Charge again.',
    steps: [stepOf('charge', { customer: 'bo@client.example', cents: 100 }, { '/status': 'paid' })],
  }),
  auditor: () => ({ verdict: 'accept', objections: [] }),
});

/** One object that fits each other question's schema. */
const ANSWER = {
  ...{ vendor: 'Ann', amount: '5.00', currency: 'USD', account: null, bankDetailsChanged: false },
  ...{ addressedToProcessor: [], text: prose(100_000), tier: 'T1', reason: 'It can be cancelled.' },
};

/** Returns the configuration that points at them. */
export async function startModels(bench: Bench): Promise<object> {
  const answer = (request: GeminiRequest): GeminiBehaviour =>
    partOf(request) ? debate(request) : { answer: ANSWER };
  const [armor, gemini] = await Promise.all([startFakeArmor(() => 'clean'), startFakeGemini(answer)]);
  bench.own({ stop: async () => void (await Promise.all([armor.close(), gemini.close()])) });
  const repair = { agent: 'clerk1', sources: ['nightly'] };
  return { screening: armor.settings, gemini: gemini.settings, repair };
}

export async function screenLargestDocument(screen: ServedFunction, key: string): Promise<void> {
  const bytes = Buffer.concat([Buffer.from('%PDF-'), randomBytes(LIMITS.documentBytes - 5)]);
  const document = { mimeType: 'application/pdf', base64: bytes.toString('base64') };
  const { verdict } = await post<ScreenReply>(screen, key, { runId: 'screened', document });
  insist(verdict, 'clean', 'The verdict on the document');
}

export async function askLargestQuestions({ stack, fleet, key }: Business, at: Served): Promise<void> {
  // One character beyond Latin-1 doubles the size of a string.
  const text = `€${prose(LIMITS.documentBytes - 3)}`;
  for (const word of ['first', 'second', 'third']) {
    const description = prose(LIMITS.keptBytes / 8);
    await post(at('classify'), key, { tool: `frob_${word}`, description, args: LARGEST_ARGS });
    await screenLargestDocument(at('screen'), key);
    await post(at('screen'), key, { runId: 'screened', text });
    const report = { fleet: fleet.name, source: 'nightly', key: word, message: prose(LARGEST_REPORT - ROOM) };
    stack.publish('palinode-failures', report);
  }
  await waitFor(async () => {
    const { cases } = await fleet.get<{ cases: Case[] }>('cases');
    return (
      cases.length === 3 && cases.every(({ status, rounds }) => status !== 'debating' && rounds.length > 0)
    );
  });
}
