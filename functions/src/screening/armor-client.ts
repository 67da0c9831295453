import type { ModelArmorClient, protos } from '@google-cloud/modelarmor';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { standInCredentials } from '../platform/stand-in.ts';
import type { ArmorFilter, ScreeningSettings } from '../protocol/judgement.ts';

type Sanitization = protos.google.cloud.modelarmor.v1.ISanitizationResult;
type FilterResult = protos.google.cloud.modelarmor.v1.IFilterResult;
type FilterOutcome = protos.google.cloud.modelarmor.v1.ICsamFilterResult;

export type ArmorItem = { text: string } | { pdf: Uint8Array };

export type Finding =
  | { verdict: 'clean' }
  | { verdict: 'matched'; filter: ArmorFilter }
  | { verdict: 'unscreened'; reason: string };

const OUTCOME_OF: Record<ArmorFilter, (result: FilterResult) => FilterOutcome | null | undefined> = {
  pi_and_jailbreak: (result) => result.piAndJailbreakFilterResult,
  malicious_uris: (result) => result.maliciousUriFilterResult,
  rai: (result) => result.raiFilterResult,
  csam: (result) => result.csamFilterFilterResult,
  sdp: (result) => result.sdpFilterResult?.inspectResult ?? result.sdpFilterResult?.deidentifyResult,
};

const TIMED_OUT = 'Model Armor did not answer in time';

// https://grpc.io/docs/guides/status-codes/
const REASON_BY_STATUS: Record<number, string> = {
  3: 'Model Armor rejected the request',
  4: TIMED_OUT,
  5: 'Model Armor has no such template',
  7: 'Model Armor denied permission: grant roles/modelarmor.user',
  8: "Model Armor's quota is used up",
  16: 'Model Armor did not accept the credentials',
};

const clients = new LRUCache<string, ModelArmorClient>({
  max: 32,
  ignoreFetchAbort: true,
  fetchMethod: (endpoint) => openClient(endpoint),
});

/** Resolves to a function that screens one item by a deadline, and never throws. */
export async function connectArmor(
  settings: ScreeningSettings,
): Promise<(item: ArmorItem, deadline: number) => Promise<Finding>> {
  const region = settings.template.split('/')[3];
  // The client's default is the global host, which does not serve regional templates.
  const client = await clients.forceFetch(
    settings.endpoint ?? `https://modelarmor.${region}.rep.googleapis.com`,
  );

  return async (item, deadline) => {
    const timeout = deadline - Date.now();
    if (timeout <= 0) return { verdict: 'unscreened', reason: TIMED_OUT };
    const userPromptData =
      'text' in item ? item : { byteItem: { byteDataType: 'PDF' as const, byteData: item.pdf } };
    try {
      const request = { name: settings.template, userPromptData };
      const [response] = await client.sanitizeUserPrompt(request, { timeout, retry: null });
      return findingIn(response.sanitizationResult ?? {}, settings.filters);
    } catch (error) {
      const status = z.object({ code: z.int() }).safeParse(error).data?.code;
      return {
        verdict: 'unscreened',
        reason: REASON_BY_STATUS[status ?? -1] ?? 'Model Armor could not be reached',
      };
    }
  };
}

async function openClient(endpoint: string): Promise<ModelArmorClient> {
  // The package's index would also load the beta client, and 7 MB of message classes that neither uses.
  const { ModelArmorClient } = await import('@google-cloud/modelarmor/build/src/v1/index.js');
  const { protocol, hostname, port } = new URL(endpoint);
  const standIn = protocol === 'http:' && {
    port: Number(port),
    sslCreds: (await import('@grpc/grpc-js')).credentials.createInsecure(),
    ...(await standInCredentials()),
  };
  const client = new ModelArmorClient({ apiEndpoint: hostname, ...standIn });
  // Missing credentials must fail here: inside a call the client leaves the rejection unhandled.
  await client.auth.getClient();
  await client.initialize();
  return client;
}

/** A skipped filter still reports NO_MATCH_FOUND, so `clean` needs proof that each one ran. */
function findingIn(sanitization: Sanitization, filters: readonly ArmorFilter[]): Finding {
  const outcome = (filter: ArmorFilter) => OUTCOME_OF[filter](sanitization.filterResults?.[filter] ?? {});
  const matched = filters.find((filter) => outcome(filter)?.matchState === 'MATCH_FOUND');
  if (matched) return { verdict: 'matched', filter: matched };

  const skipped = filters.find(
    (filter) =>
      outcome(filter)?.executionState !== 'EXECUTION_SUCCESS' ||
      outcome(filter)?.matchState !== 'NO_MATCH_FOUND',
  );
  if (skipped) return { verdict: 'unscreened', reason: `Model Armor did not run its ${skipped} filter` };
  if (sanitization.invocationResult !== 'SUCCESS') {
    return { verdict: 'unscreened', reason: 'Model Armor ran only some of its filters' };
  }
  return { verdict: 'clean' };
}
