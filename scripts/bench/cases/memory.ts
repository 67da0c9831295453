import type { Case } from '../bench.ts';
import { openBusiness, quiet, repeat } from '../business.ts';
import { type Figure, insist } from '../figures.ts';
import { LARGE_TOOLS, makeLargestCalls, sendReceipts } from '../largest-calls.ts';
import { askLargestQuestions, screenLargestDocument, startModels } from '../largest-questions.ts';
import type { ServedFunction } from '../served-function.ts';

/** V8 sizes its heap by the machine, and collects little on a large one. This is a small container's heap. */
export const SMALL_HEAP = ['--max-old-space-size=128', '--max-semi-space-size=2'];
/** That of the 512 MiB with which the functions are deployed. */
const DEPLOYED_HEAP = ['--max-old-space-size=256', '--max-semi-space-size=4'];

/** The most that each function's process ever held, given inputs at the stated limits, one at a time. */
export const memory: Case = async (bench) => {
  const more = await startModels(bench);
  const stack = await bench.project('all');
  const business = await openBusiness(bench, stack, { tools: LARGE_TOOLS, more });
  const { endpoints } = stack.main;
  const served = await Promise.all(
    Object.keys(endpoints).map(async (name) => [name, await bench.serve(stack, name, SMALL_HEAP)] as const),
  );
  const functions = new Map(served);
  const at = (name: string): ServedFunction => functions.get(name) as ServedFunction;

  // Palinode states no limit for a receipt. This is the longest request that Cloud Functions take.
  const receipt = await bench.serve(stack, 'receipt', DEPLOYED_HEAP);
  await sendReceipts(business, at('intercept'), receipt, 32_000_000, 'wordy');
  const screen = await bench.serve(stack, 'screen', DEPLOYED_HEAP);
  await repeat(16, () => screenLargestDocument(screen, business.key));
  await askLargestQuestions(business, at);
  await makeLargestCalls(business, at);
  await quiet(business);
  const woken = stack.deliveries.finished.filter(({ status }) => status >= 200 && status < 300);
  for (const [name, { eventTrigger }] of Object.entries(endpoints)) {
    const hasWorked = woken.some(({ delivery }) => delivery.function === name);
    if (eventTrigger || name === 'timer') insist(hasWorked, true, `Whether ${name} did its work`);
  }
  return Promise.all([
    ...served.map(([name, one]) => memoryOf(name, one)),
    memoryOf('receipt, 32 MB', receipt, 512),
    memoryOf('screen, 16 documents at once', screen, 512),
  ]);
};

export async function memoryOf(name: string, served: ServedFunction, under = 256): Promise<Figure> {
  return { name: `memory of ${name}`, value: await served.peakMegabytes(), unit: 'MB', goal: { under } };
}
