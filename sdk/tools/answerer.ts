import { createHash } from 'node:crypto';
import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import type { JobAnswer, JobTerms } from '../../functions/src/protocol/jobs.ts';
import { DAY } from '../../functions/src/protocol/limits.ts';
import { parseTagged } from '../../functions/src/protocol/long-number.ts';
import { CALL_TOKEN_TYPE, CallBody, CallClaims } from '../../functions/src/protocol/signed-call.ts';
import { isAddedRead } from './reads.ts';
import { serve } from './serve.ts';
import type { ToolSource } from './source.ts';

/** A call that is not Palinode's, not for this receiver, altered or late. */
export class NotGenuine extends Error {
  override readonly name = 'NotGenuine';
}

export interface Expected {
  /** Palinode's address, where its public keys are. */
  palinodeUrl: string;
  audience: string;
  fleet: string;
}

const KEYS_UNAVAILABLE = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'];

/** Checks signed calls and makes them, for the webhook receiver and the worker alike. */
export class Answerer {
  readonly #source: ToolSource;
  readonly #expected: Expected;
  readonly #keys: JWTVerifyGetKey;
  readonly #answers = new LRUCache<string, Promise<JobAnswer>>({ max: 10_000, ttl: DAY });

  constructor(source: ToolSource, expected: Expected) {
    this.#source = source;
    this.#expected = expected;
    const jwks = new URL(`${expected.palinodeUrl.replace(/\/+$/, '')}/api/jwks.json`);
    this.#keys = createRemoteJWKSet(jwks, { cooldownDuration: 1000, timeoutDuration: 15_000 });
  }

  /** Throws `NotGenuine`, and nothing else. Only a worker's job has `terms`. */
  async answer(token: string, body: Buffer | string, terms?: JobTerms): Promise<JobAnswer> {
    let call: CallBody;
    try {
      call = await this.#verify(token, body);
    } catch (error) {
      if (error instanceof NotGenuine) throw error;
      return { outcome: 'retry', error: "Palinode's public keys could not be fetched." };
    }
    const reads = terms?.purpose === 'observe' || isAddedRead(call.tool) || this.#source.isRead(call.tool);
    if (reads) return serve(this.#source, call, { ...terms, reads });

    const key = JSON.stringify([call.tool, call.idempotencyKey]);
    const earlier = this.#answers.get(key);
    if (earlier) return earlier;
    const answering = serve(this.#source, call, { ...terms, reads });
    this.#answers.set(key, answering);
    const answer = await answering;
    if (answer.outcome !== 'succeeded') this.#answers.delete(key);
    return answer;
  }

  async #verify(token: string, body: Buffer | string): Promise<CallBody> {
    const { audience, fleet } = this.#expected;
    const wanted = { algorithms: ['EdDSA'], typ: CALL_TOKEN_TYPE, audience };
    const { payload } = await jwtVerify(token, this.#keys, wanted).catch((cause) => {
      if (!(cause instanceof errors.JOSEError) || KEYS_UNAVAILABLE.includes(cause.code)) throw cause;
      throw new NotGenuine(`The token is not valid: ${cause.message}.`);
    });
    const claims = CallClaims.safeParse(payload).data;
    if (!claims) throw new NotGenuine('The token lacks the claims of a call.');
    if (claims.fleet !== fleet) throw new NotGenuine('The token is for another fleet.');
    if (claims.bodySha256 !== createHash('sha256').update(body).digest('hex')) {
      throw new NotGenuine('The body is not the one that was signed.');
    }
    return CallBody.parse(parseTagged(body.toString()));
  }
}
