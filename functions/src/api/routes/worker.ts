import { answerJob, type Claimant, claimJob, openJobs } from '../../connectors/worker/jobs.ts';
import { WorkerSettings } from '../../connectors/worker/worker.ts';
import { PalinodeError } from '../../protocol/errors.ts';
import type { Caller } from '../../registry/authenticate.ts';
import type { ApiCall, Handlers } from '../handlers.ts';
import { sightOf } from '../worker-sight.ts';

export const workerRoutes = {
  async waitForJobs({ caller, fleet, input: { connector, machine = '', waitMs }, response }) {
    admit(caller, connector);
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    return { jobs: await openJobs({ fleet, connector, machine }, waitMs, gone.signal) };
  },

  claimJob: (call) => claimJob(claimantOf(call)),

  async answerJob(call) {
    await answerJob(claimantOf(call), call.input.answer, (job, read) => sightOf(call.fleet, job, read));
    return { ok: true };
  },
} satisfies Handlers;

function claimantOf({ caller, fleet, id, input }: ApiCall<'claimJob' | 'answerJob'>): Claimant {
  return {
    fleet,
    id,
    by: `${caller.name}/${input.claim}`,
    machine: input.machine ?? '',
    admit: (connector) => admit(caller, connector),
  };
}

function admit({ setup, name }: Caller, connector: string): void {
  const found = setup.connectors.get(connector);
  if (found?.typeName !== 'worker') {
    throw new PalinodeError('not_found', `There is no worker connector ${connector}.`);
  }
  if (!WorkerSettings.parse(found.settings).agents.includes(name)) {
    throw new PalinodeError(
      'forbidden',
      `Add ${name} to connectors.${connector}.agents to let it take jobs.`,
    );
  }
}
