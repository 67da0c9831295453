// A run is judged against what came before it, also where the triggers of those runs have not come yet.
import { expect, it } from 'vitest';
import { openDesk } from './desk.ts';
import { email, refund, USUAL, wire } from './office.ts';

const task = { context: { task: 'Send it.' } };

it('raises the alarm that the habits of unscored runs call for', async () => {
  const desk = await openDesk();
  for (const dollars of USUAL) await desk.carryOut(`usual-${dollars}`, refund('ann', dollars));
  await desk.carryOut('bad', refund('eve', 9000));
  await desk.watch('bad');
  expect(await desk.reversals()).toMatchObject([{ scope: { runId: 'bad' } }]);
});

it('does not reverse a run for a party that an unscored run has dealt with', async () => {
  const desk = await openDesk();
  await desk.history((dollars) => refund('ann', dollars));
  await desk.carryOut('first', refund('bob', 400));
  await desk.carryOut('good', refund('bob', 9000));
  await desk.watch('good');
  expect(await desk.reversals()).toEqual([]);
  expect((await desk.score('good')).signals).toMatchObject([{ name: 'amount' }]);
});

it('looks for the party too, where only the habits that it has just found make that odd', async () => {
  const desk = await openDesk();
  await desk.carryOut('first', refund('bob', 400), { agent: 'support' });
  for (const dollars of USUAL) await desk.carryOut(`usual-${dollars}`, refund('ann', dollars));
  await desk.carryOut('good', refund('bob', 9000));
  await desk.watch('good');
  expect((await desk.score('good')).signals).toMatchObject([{ name: 'amount' }]);
});

it('does not stop a message to someone that an unscored run has written to', async () => {
  const desk = await openDesk();
  await desk.carryOut('first', email('ann@x.example'));
  expect((await (await desk.ask('next', email('ann@x.example'), task)).again()).verdict).toBe('allow');
});

it('stops a payment to a new account of a payee whom only an unscored run has paid', async () => {
  const desk = await openDesk();
  await desk.history((dollars) => wire({ dollars, vendor: 'Birch Ink', to: 'NL91ABNA0417164300' }));
  await desk.carryOut('first', wire({}));
  const changed = await desk.ask('next', wire({ to: 'GB33BUKB20201555555555' }));
  expect(await changed.again()).toMatchObject({ verdict: 'approval', code: 'sentinel_stop' });
});

it('lets no run vouch that is alarmed once it is scored', async () => {
  const desk = await openDesk();
  await desk.history((dollars) => refund('ann', dollars));
  for (const runId of ['bad', 'worse']) await desk.carryOut(runId, refund('eve', 9000));
  await desk.watch('worse');
  expect(await desk.reversals()).toMatchObject([{ scope: { runId: 'bad' } }, { scope: { runId: 'worse' } }]);
});

it('ends where two unscored runs each hold the history of the other', async () => {
  const desk = await openDesk();
  await desk.history((dollars) => refund('ann', dollars));
  for (const [runId, party] of [
    ['a', 'bob'],
    ['b', 'cat'],
    ['a', 'cat'],
    ['b', 'bob'],
  ])
    await desk.carryOut(runId, refund(party, 400));
  await Promise.all([desk.watch('a'), desk.watch('b')]);
  expect(await desk.reversals()).toEqual([]);
});
