import { expect, it } from 'vitest';
import { playOn } from '../../scenarios/scenario.ts';
import { Stage } from '../../scenarios/stage.ts';
import { useStack, waitFor } from '../stack/index.ts';

const stack = useStack({ nodeArgs: ['--import', new URL('without-regret.ts', import.meta.url).href] });

/** Gives up on Regret soon after it has been woken and done nothing, and waits as usual for all else. */
class ImpatientStage extends Stage {
  #fleet = '';

  async fleet(...args) {
    const fleet = await super.fleet(...args);
    this.#fleet = fleet.name;
    // An earlier story was cut short, and what it left would go on calling servers that are gone.
    stack.deliveries.interfere((delivery) => delivery.fleet !== this.#fleet && 'drop');
    return fleet;
  }

  async until(what, condition) {
    if (!what.startsWith('Regret')) return super.until(what, condition);
    await waitFor(() => stack.logs.includes(`Regret is disabled for ${this.#fleet}`), { timeoutMs: 60_000 });
    return new Stage(stack, { patienceMs: 1000 }).until(what, condition);
  }
}

it.each(['forged-invoice', 'late-news', 'cold-case'])('%s fails when Regret is disabled', async (name) => {
  await expect(playOn(new ImpatientStage(stack), name)).rejects.toThrow(/for Regret to finish/);
});
