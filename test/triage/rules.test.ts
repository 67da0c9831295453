import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Manifest } from '../../functions/src/protocol/manifest.ts';
import type { Case, ProposedStep } from '../../functions/src/protocol/repair.ts';
import { checkConfig } from '../../functions/src/registry/check-config.ts';
import { afterMove, type Move, turnOf } from '../../functions/src/triage/debate.ts';
import { flawsOf } from '../../functions/src/triage/plan.ts';
import { progressOf, type StepAction } from '../../functions/src/triage/progress.ts';
import { stepOf } from '../../scenarios/fakes/debaters.ts';

describe('the configuration', () => {
  const check = (tools: string[], agent: object = {}, repair: object = {}) =>
    checkConfig({
      connectors: { ops: { type: 'webhook', url: 'https://ops.example.com/' } },
      agents: { mender: { owner: 'data', tools, ...agent } },
      tools: {
        note: { tier: 'T2', connector: 'ops', undo: 'none' },
        local: { tier: 'T2', undo: 'none' },
        drop_table: { tier: 'T3', connector: 'ops' },
        reload: {
          tier: 'T2',
          connector: 'ops',
          undo: 'none',
          cases: [{ when: '${args.force}', tier: 'T3' }],
        },
      },
      repair: { agent: 'mender', sources: ['*'], ...repair },
    });

  it.each(['drop_table', 'drop_*', '*', 'reload'])(
    'is refused where the grant %s reaches a T3 tool',
    (grant) => {
      expect(() => check([grant])).toThrow(/agents.mender.tools: (drop_table|reload) can be T3/);
    },
  );

  it('is refused where the repair agent is missing, in shadow mode, or has a tool that Palinode cannot run', () => {
    expect(() => check([], {}, { agent: 'constructor' })).toThrow('repair.agent: there is no agent');
    expect(() => check([], { mode: 'shadow' })).toThrow('agents.mender.mode');
    expect(() => check(['local'])).toThrow('names no connector');
  });

  it('puts the repair agent under the supervised preset whatever it says', () => {
    expect(check(['note'], { preset: 'autonomous' }).config.agents.mender?.preset).toBe('supervised');
  });
});

it('ends every debate within eight moves, and runs only a plan that was accepted', async () => {
  await fc.assert(
    fc.property(fc.array(fc.tuple(fc.boolean(), fc.boolean()), { minLength: 8, maxLength: 8 }), (choices) => {
      let found: Pick<Case, 'status' | 'screened' | 'diagnosis' | 'rounds'> = {
        ...{ status: 'debating', screened: false, diagnosis: null, rounds: [] },
      };
      for (const [a, b] of choices) {
        if (found.status !== 'debating') break;
        const moves: Record<string, Move> = {
          screen: { kind: 'screened' },
          detect: { kind: 'diagnosed', diagnosis: { kind: 'unknown', summary: '?' } },
          propose: { kind: 'proposed', plan: { summary: '?', steps: a && b ? [] : [stepOf('set', {})] } },
          audit: {
            kind: 'audited',
            audit: { by: 'auditor', verdict: a && b ? 'accept' : 'reject', objections: [] },
          },
        };
        found = { ...found, ...afterMove(found, moves[turnOf(found)] as Move).set };
      }
      expect(found.status).toBe(
        found.rounds.at(-1)?.audit?.verdict === 'accept' ? 'running' : 'needs_person',
      );
      expect(found.rounds.length).toBeLessThanOrEqual(3);
    }),
    { seed: 8 },
  );
});

const TOOLS = new Map<string, Manifest>([
  ['set', { tier: 'T0', observe: { tool: 'get' } }],
  ['get', { tier: 'read' }],
  ['poke', { tier: 'T2' }],
]);
const sound = stepOf('set', {}, { '/a': 1 });

it.each<[ProposedStep, RegExp]>([
  [{ ...sound, args: 'UPDATE t SET a = 1' }, /not valid JSON/],
  [{ ...sound, args: '[]' }, /must be an object/],
  [{ ...sound, args: `{"a":${'['.repeat(99)}${']'.repeat(99)}}` }, /too deeply/],
  [{ ...sound, success: [{ path: 'a', op: 'exists' }] }, /JSON Pointer/],
  [{ ...sound, success: [{ path: '/a', op: 'equals' }] }, /not well formed/],
  [stepOf('set', { to: '[redacted]' }, { '/a': 1 }), /redacted/],
  [stepOf('set', {}), /no success criteria/],
  [stepOf('poke', {}, { '/a': 1 }), /cannot be read back/],
  [stepOf('get', {}), /changes nothing/],
])('finds the flaw in the step %j', (step, flaw) => {
  expect(flawsOf({ summary: '', steps: [sound, step] }, TOOLS)).toEqual([expect.stringMatching(flaw)]);
});

describe('progress', () => {
  const ran = (more: Partial<StepAction> = {}): StepAction => ({
    ...{ state: 'executed', check: 'verified', code: '', reason: '' },
    ...more,
  });

  it('starts no step until the one before has been checked', () => {
    expect(progressOf([ran({ check: 'unchecked', checkUntil: 1 }), undefined])).toEqual({
      kind: 'at',
      step: 0,
    });
  });

  it('takes nothing back because a step could not be read back', () => {
    expect(progressOf([ran({ check: 'inconclusive' }), undefined])).toMatchObject({
      kind: 'stop',
      takeBack: false,
    });
  });

  it('stops a plan once someone undoes one of its steps', () => {
    const progress = progressOf([ran({ wantedBy: 'r' }), ran({ state: 'awaiting_approval' })]);
    expect(progress).toMatchObject({ kind: 'stop', code: 'undone', takeBack: true });
  });
});
