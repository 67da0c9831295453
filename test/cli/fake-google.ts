// One loopback server in place of Google's administrative APIs, as far as deploy and doctor use them.
// It follows the APIs' published REST references, and has never been compared with the live services.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/bootstrap/setup.js';
import { endpoints } from '../../scripts/cloud/deployed.ts';
import { listen, sendJson } from '../stack/index.ts';

const STATUS = { 400: 'INVALID_ARGUMENT', 403: 'PERMISSION_DENIED', 404: 'NOT_FOUND', 409: 'ABORTED' };
const PAGE = 7;

class Refusal extends Error {
  constructor(status, message = STATUS[status]) {
    super(message);
    this.status = status;
  }
}

export class FakeGoogle {
  enabled = new Set(['serviceusage']);
  /** By path, as a GET would find them. */
  things = new Map();
  policies = new Map();
  /** Each secret's versions, oldest first. */
  secrets = new Map();
  /** Every request that changed something, and every run of firebase-tools. */
  writes = [];
  /** Called with each request's method and path. It may throw `this.refusal(...)`. */
  before = () => {};

  constructor(project) {
    this.project = project;
    this.where = `projects/${project}/locations/us-central1`;
    this.database = `firestore/v1/projects/${project}/databases/(default)`;
    this.queue = `cloudtasks/v2/${this.where}/queues/timer`;
    this.sites = `firebasehosting/v1beta1/projects/${project}/sites`;
    this.builder = `cloudbuild/v1/${this.where}/defaultServiceAccount`;
    this.things.set(this.builder, {
      serviceAccountEmail: `projects/${project}/serviceAccounts/7-compute@developer.gserviceaccount.com`,
    });
    this.job = `cloudscheduler/v1/${this.where}/jobs/firebase-schedule-sweeper-us-central1`;
  }

  async start() {
    this.server = await listen((request, body, response) => {
      try {
        if (request.headers.authorization !== 'Bearer stand-in') throw new Refusal(403);
        const url = new URL(request.url, 'http://fake');
        const text = String(body ?? '');
        sendJson(
          response,
          200,
          this.#answer(request.method, pathOf(url), url.searchParams, text ? JSON.parse(text) : {}),
        );
      } catch ({ status = 500, message }) {
        sendJson(response, status, { error: { code: status, message, status: STATUS[status] } });
      }
    });
    return this;
  }

  refusal(status, message) {
    return new Refusal(status, message);
  }

  #answer(method, path, query, body) {
    this.before(method, path);
    const service = path.split('/')[0];
    if (!this.enabled.has(service))
      throw new Refusal(403, `${service} has not been used in this project, or is disabled.`);
    const [resource, verb] = path.split(':');
    if (verb === 'getIamPolicy') return this.#policy(resource);
    if (method === 'GET') return this.#get(resource, verb, query);
    const reply =
      method === 'PATCH' ? this.#patch(resource, query, body) : this.#post(resource, verb, query, body);
    this.writes.push(path);
    return reply;
  }

  #policy(resource) {
    const exists = !/^(iam|secretmanager)/.test(resource) || this.things.has(resource);
    if (!exists) throw new Refusal(404);
    return this.policies.get(resource) ?? { etag: '0' };
  }

  #get(path, verb, query) {
    const last = path.split('/').at(-1);
    if (path.includes('/operations/')) return { name: last, done: true };
    if (last === 'services') {
      return paged(
        'services',
        [...this.enabled].map((name) => ({ config: { name: `${name}.googleapis.com` } })),
        query,
      );
    }
    if (last === 'latest') {
      const value = this.secrets.get(path.split('/').at(-3))?.at(-1);
      if (value === undefined) throw new Refusal(404);
      return verb ? { payload: { data: Buffer.from(value).toString('base64') } } : { state: 'ENABLED' };
    }
    const found = this.things.get(path);
    if (!found) throw new Refusal(404);
    return Array.isArray(found) ? paged(last === 'webApps' ? 'apps' : last, found, query) : found;
  }

  #post(path, verb, query, body) {
    const operation = { name: `operations/${this.writes.length}` };
    const last = path.split('/').at(-1);
    if (verb === 'setIamPolicy') return this.#setPolicy(path, body.policy);
    if (verb === 'batchEnable') {
      if (body.serviceIds.length > 20) throw new Refusal(400);
      for (const id of body.serviceIds) this.enabled.add(id.split('.')[0]);
    } else if (verb === 'addFirebase') this.#create(path, {});
    else if (verb === 'addVersion') {
      if (!this.things.has(path)) throw new Refusal(404);
      this.secrets.set(last, [
        ...(this.secrets.get(last) ?? []),
        Buffer.from(body.payload.data, 'base64').toString(),
      ]);
    } else if (last === 'sites')
      this.things.set(path, [{ type: 'DEFAULT_SITE', defaultUrl: `https://${query.get('siteId')}.web.app` }]);
    else if (last === 'webApps' || last === 'backupSchedules')
      this.things.set(path, [...(this.things.get(path) ?? []), body]);
    else {
      const account = body.accountId && `${body.accountId}@${this.project}.iam.gserviceaccount.com`;
      const id = account ?? query.get('databaseId') ?? query.get('secretId') ?? query.get('templateId');
      if (!id) throw new Refusal(400);
      this.#create(`${path}/${id}`, body);
    }
    return operation;
  }

  #patch(path, query, body) {
    for (const field of query.get('updateMask').split(',')) this.things.get(path)[field] = body[field];
    return { name: `operations/${this.writes.length}` };
  }

  #create(path, thing) {
    if (this.things.has(path)) throw new Refusal(409, 'It already exists.');
    this.things.set(path, thing);
  }

  #setPolicy(resource, policy) {
    const { etag, bindings = [] } = this.#policy(resource);
    if (policy.etag !== etag) throw new Refusal(409, 'There were concurrent policy changes.');
    if (bindings.some(({ condition }) => condition) && policy.version !== 3) throw new Refusal(400);
    this.policies.set(resource, { ...policy, etag: String(Number(etag) + 1) });
    return this.policies.get(resource);
  }

  /** In place of firebase-tools: leaves what a deployment of this folder would. */
  firebaseCli = async (args) => {
    this.writes.push(`firebase ${args.join(' ')}`);
    if (args.includes('hosting') && !this.things.has(this.sites))
      throw new Error('There is no Hosting site.');
    if (args.includes('firestore')) this.#deployIndexes();
    if (!args.includes('functions:palinode')) return;
    const functions = (await endpoints()).map(
      ([name, { serviceAccountEmail, httpsTrigger, eventTrigger, taskQueueTrigger }]) => {
        const service = `${this.where}/services/${name}`;
        const named = taskQueueTrigger?.invoker.map((email) => `serviceAccount:${email}`);
        const members = httpsTrigger ? ['allUsers'] : named;
        const bindings = members ? [{ role: 'roles/run.invoker', members }] : [];
        if (named)
          this.policies.set(this.queue, {
            bindings: [{ role: 'roles/cloudtasks.enqueuer', members: [...named] }],
          });
        this.policies.set(`run/v2/${service}`, { bindings });
        return {
          name: `${this.where}/functions/${name}`,
          state: 'ACTIVE',
          serviceConfig: { service, serviceAccountEmail },
          eventTrigger: eventTrigger?.retry ? { retryPolicy: 'RETRY_POLICY_RETRY' } : undefined,
        };
      },
    );
    this.things.set(`cloudfunctions/v2/${this.where}/functions`, functions);
    this.things.set(this.job, { state: 'ENABLED' });
    this.things.set(this.queue, { state: 'RUNNING' });
  };

  #deployIndexes() {
    const { indexes, fieldOverrides } = JSON.parse(
      readFileSync(join(root, 'firestore.indexes.json'), 'utf8'),
    );
    const groups = `${this.database}/collectionGroups`;
    const named = (group, rest) => `${groups.replace('firestore/v1/', '')}/${group}/${rest}`;
    this.things.set(
      `${groups}/-/indexes`,
      indexes.map(({ collectionGroup, queryScope, fields }, i) => ({
        name: named(collectionGroup, `indexes/${i}`),
        state: 'READY',
        queryScope,
        fields: [...fields, { fieldPath: '__name__', order: 'ASCENDING' }],
      })),
    );
    this.things.set(
      `${groups}/-/fields`,
      fieldOverrides.map(({ collectionGroup, fieldPath }) => ({
        name: named(collectionGroup, `fields/${fieldPath}`),
      })),
    );
  }
}

/** The generated clients send no service's name before the path. */
function pathOf({ pathname }) {
  const path = decodeURIComponent(pathname).slice(1);
  if (!path.startsWith('v1/')) return path;
  return `${path.includes('/jobs') ? 'cloudscheduler' : 'modelarmor'}/${path}`;
}

function paged(field, items, query) {
  const from = Number(query.get('pageToken'));
  return {
    [field]: items.slice(from, from + PAGE),
    nextPageToken: from + PAGE < items.length ? String(from + PAGE) : undefined,
  };
}
