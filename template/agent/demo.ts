// `npm start`: on fresh emulators, the agent makes a mistake, and an operator takes its run back.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Palinode } from 'palinode-agents';
import { startSale } from './agent.ts';
import { coupons, prices, tools } from './shop.ts';

const CLI = fileURLToPath(new URL('cli/main.js', import.meta.resolve('palinode-agents')));
const PROJECT = fileURLToPath(new URL('..', import.meta.url));

// The agent runs in this process, so the operator's keys are kept for the command line alone.
const env = { ...process.env };
delete process.env.PALINODE_KEY;
delete process.env.PALINODE_SIGNING_KEYS;

async function cli(...args: string[]): Promise<string> {
  console.log(`\n$ palinode ${args.join(' ')}`);
  const { stdout } = await promisify(execFile)(process.execPath, [CLI, ...args], { cwd: PROJECT, env });
  return stdout.trim();
}

function showShop(when: string): void {
  const items = [...prices].map(([sku, cents]) => `${sku} $${(cents / 100).toFixed(2)}`);
  const live = [...coupons.values()].filter(({ status }) => status === 'live').length;
  console.log(`\nThe shop ${when}: ${items.join(', ')}; live coupons: ${live}`);
}

assert(
  process.env.FIRESTORE_EMULATOR_HOST,
  'The demo replaces the configuration, so run it with `npm start`.',
);
const original = new Map(prices);

console.log((await cli('config', 'apply')).replace(/^\+ .*\n/gm, ''));
const palinode = new Palinode({ key: await cli('keys', 'create', '--agent', 'pricing') });
const worker = palinode.work(tools);

showShop('at first');
const runId = await startSale(palinode);
showShop("after the agent's sale");

console.log(await cli('undo', runId, '--yes'));
showShop('after the undo');
console.log(await cli('verify', runId));
await worker.stop();

assert.deepEqual(prices, original);
assert([...coupons.values()].every(({ status }) => status === 'void'));
console.log('\nThe run was undone, and each step was read back.');
