// `node scripts/measure-sdk.ts TRACES.jsonl TOOLS.json`: the time that the client adds to a call.
// A trace is `{id, domain, task, calls: [{tool, args, result}]}`; the tools are `{domain: [{name, tier}]}`.
import { readFileSync } from 'node:fs';
import { Palinode, Refused } from '../sdk/index.ts';
import { ServedStack } from './stack/served.ts';

type Trace = {
  id: string;
  domain: string;
  task: string;
  calls: { tool: string; args: object; result: string }[];
};
type Tool = { name: string; tier: string };

const [tracesFile, toolsFile] = process.argv.slice(2);
if (!tracesFile || !toolsFile) throw new Error('Give a file of traces and a file of tools.');
const lines = readFileSync(tracesFile, 'utf8').trim().split('\n');
const traces = lines.map((line): Trace => JSON.parse(line));
const domains: Record<string, Tool[]> = JSON.parse(readFileSync(toolsFile, 'utf8'));

const samples: { kind: string; ms: number; requests: number }[] = [];
const stack = await new ServedStack().start({ firestoreHost: process.env.PALINODE_TEST_FIRESTORE });
try {
  for (const [domain, tools] of Object.entries(domains)) await replay(domain, tools);
} finally {
  await stack.stop();
}
console.table(
  [...Map.groupBy(samples, ({ kind }) => kind)].map(([kind, rows]) => {
    const times = rows.map(({ ms }) => ms).sort((a, b) => a - b);
    const at = (share: number): number => Number(times[Math.floor(share * (times.length - 1))]?.toFixed(2));
    const requests = Math.max(...rows.map((row) => row.requests));
    return { kind, calls: rows.length, 'median ms': at(0.5), 'p95 ms': at(0.95), 'most requests': requests };
  }),
);

/** Each tool returns its recorded result at once, so all of a call's time is added time. */
async function replay(domain: string, tools: Tool[]): Promise<void> {
  const undoOf = (tier: string) =>
    tier === 'T0' || tier === 'T1' ? { tool: 'undo' } : tier === 'T2' ? 'none' : undefined;
  const fleet = await stack.fleet({
    policy: { holdSeconds: { T3: 0 } },
    connectors: { own: { type: 'worker', agents: ['agent'] } },
    agents: { agent: { owner: 'bench', tools: ['*'], callsPerHour: 100_000, onAlarm: 'alert' } },
    tools: Object.fromEntries(
      tools.map(({ name, tier }) => [name, { tier, connector: 'own', undo: undoOf(tier) }]),
    ),
  });
  const answered = { requests: 0, held: false };
  const palinode = new Palinode({
    url: fleet.url,
    key: await fleet.agent('agent').key(),
    approvalMs: 0,
    async fetch(address, init) {
      const response = await fetch(address, init);
      const text = await response.text();
      // The registry is refreshed in the background.
      if (!String(address).endsWith('/registry')) answered.requests++;
      answered.held ||= text.includes('"verdict":"hold"');
      return new Response(text, response);
    },
  });
  const known = await palinode.refresh();
  for (const { id, task, calls } of traces.filter((trace) => trace.domain === domain)) {
    await palinode.run({ id, task }, async (run) => {
      for (const { tool, args, result } of calls) {
        Object.assign(answered, { requests: 0, held: false });
        const start = performance.now();
        const refusal = await run.call(tool, args, () => result).catch((error) => error);
        const ms = performance.now() - start;
        if (refusal instanceof Error && !(refusal instanceof Refused)) throw refusal;
        const write =
          refusal instanceof Refused
            ? `refused: ${refusal.code}`
            : answered.held
              ? 'write, held until scored'
              : 'write, not held';
        samples.push({
          kind: known.manifest(tool)?.tier === 'read' ? 'read' : write,
          ms,
          requests: answered.requests,
        });
      }
    });
  }
}
