import { expect, it } from 'vitest';
import { withAddition } from '../../sdk/cli/config-file.ts';

const GRANT = 'agents: { a: { owner: other, tools: [old, new] } }';

it('keeps comments, digits, line endings and every value that is there', () => {
  const lines = (tools) =>
    ['# Ours.', 'agents:', '  a:', '    owner: 007 # Bond', `    tools: [${tools}]`, ''].join('\r\n');
  expect(withAddition(lines('old'), GRANT).text).toBe(lines('old, new'));
});

it("changes no other line's spacing, and brings the addition's comments along", () => {
  const text = 'agents:\n  a: { owner: o, tools: [x] }   # Ours.\ntools:\n  x: { tier: read }\n';
  const tool = '  # CHECK\n  y:\n    tier: T3\n';
  expect(withAddition(text, `tools:\n${tool}`).text).toBe(text + tool);
});

it.each(['{"policy": {}}', 'policy: {}', 'agents: {}', 'agents: { b: { owner: c } }'])(
  'adds to %j',
  (text) => {
    const { document } = withAddition(text, 'agents:\n  "123":\n    owner: "true"\n');
    expect(document.agents[123]).toEqual({ owner: 'true' });
  },
);

it.each([
  'agents:\n  a: { owner: o, tools: &both [old] }\n  b: { owner: o, tools: *both }',
  'agents:\n  b: &base { owner: o, tools: [old, more] }\n  a: { <<: *base }',
])('refuses to add where an anchor would change another grant: %#', (text) => {
  expect(() => withAddition(text, GRANT)).toThrow('YAML anchor');
});

it('refuses an addition that would not pass the check', () => {
  expect(() => withAddition('agents: {}', 'agents: { "a b": { owner: o } }')).toThrow('a b');
});
