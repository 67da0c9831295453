// The Firebase Local Emulator Suite, on free ports. It runs a copy of the project that holds this
// stack's own build, ports and keys, so that two stacks from one checkout share nothing.
//
// The Functions emulator runs whatever a trigger, task, message or schedule wakes. HTTP requests go
// to one served instance instead: the emulator starts a process for each request in progress and
// queues the rest, so a few webhook calls whose receiver then fetches jwks.json would starve it.
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Firestore } from '@google-cloud/firestore';
import { REGION } from '../../functions/src/platform/environment.ts';
import { generateSigningKeys } from '../../functions/src/platform/keyring.ts';
import { firebaseCli } from '../bootstrap/dependencies.js';
import { readIfPresent, root, SetupError } from '../bootstrap/setup.js';
import { firestoreJar, pubsubProgram } from './binaries.ts';
import { buildFunctions } from './build.ts';
import { startClock } from './clock.ts';
import { type Daemon, startDaemon } from './daemon.ts';
import { emulatorSettings, FIREBASE_CLI_ENV, FIREBASE_READY } from './emulators.ts';
import { Fleet, uniqueName } from './fleet.ts';
import { COMPILE_CACHE, Instance } from './instance.ts';
import { administer, freePorts, LOOPBACK, QUIET_ENV } from './loopback.ts';
import { localSettings } from './settings.ts';
import { emulatedFirestore, type FleetOptions, projectEnv, type Stack, secretsEnv } from './stack.ts';

const EMULATORS = ['auth', 'firestore', 'functions', 'pubsub', 'tasks'] as const;
const PORTS = [...EMULATORS, 'hub', 'logging', 'eventarc', 'websocket', 'http'] as const;
export type Ports = Record<(typeof PORTS)[number], number>;

export interface SuiteOptions {
  project?: string;
  signingKeys?: string;
  /** Firestore and Auth are loaded from this folder, and saved to it at the end. */
  dataFolder?: string;
  /** Used where they are free. */
  ports?: Partial<Ports>;
}

/** What firebase-tools needs to start quietly, with the emulators' programs that this machine has. */
export async function firebaseEnv(): Promise<NodeJS.ProcessEnv> {
  return {
    ...QUIET_ENV,
    ...FIREBASE_CLI_ENV,
    FIRESTORE_EMULATOR_BINARY_PATH: await firestoreJar(),
    PUBSUB_EMULATOR_BINARY_PATH: await pubsubProgram(),
    FUNCTIONS_DISCOVERY_TIMEOUT: '120',
  };
}

export class Suite implements Stack {
  project = '';
  ports = {} as Ports;
  readonly env: NodeJS.ProcessEnv = {};
  #folder = '';
  #daemon?: Daemon;
  #instance?: Instance;
  #db?: Firestore;
  #stopClock?: () => void;

  async start(options: SuiteOptions = {}): Promise<this> {
    this.project = options.project ?? uniqueName('demo');
    this.ports = await freePorts(PORTS, options.ports);
    this.#folder = mkdtempSync(join(tmpdir(), 'palinode-'));
    const at = (name: keyof Ports) => `${LOOPBACK}:${this.ports[name]}`;
    Object.assign(this.env, QUIET_ENV, projectEnv(this.project), {
      FIRESTORE_EMULATOR_HOST: at('firestore'),
      FIREBASE_AUTH_EMULATOR_HOST: at('auth'),
      PUBSUB_EMULATOR_HOST: at('pubsub'),
      CLOUD_TASKS_EMULATOR_HOST: at('tasks'),
      FUNCTIONS_EMULATOR: 'true',
      FIREBASE_EMULATOR_HUB: at('hub'),
      PALINODE_SIGNING_KEYS: options.signingKeys ?? generateSigningKeys({ development: true }),
    });
    try {
      const entry = await this.#copyFunctions();
      this.#instance = await this.#serve(entry);
      this.#writeConfig();
      this.#daemon = await this.#launch(options);
      if (/Failed to load function definition/.test(this.log)) {
        throw new SetupError(
          `The Functions emulator could not load the functions.\n${this.log.slice(-3000)}`,
        );
      }
      this.#stopClock = startClock(this.db, `${this.url}/timer`);
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  get url(): string {
    return `http://${LOOPBACK}:${this.ports.http}/${this.project}/${REGION}`;
  }

  /** The same functions, on the Functions emulator. */
  get emulatorUrl(): string {
    return `http://${LOOPBACK}:${this.ports.functions}/${this.project}/${REGION}`;
  }

  get db(): Firestore {
    this.#db ??= emulatedFirestore(this.env);
    return this.#db;
  }

  get logFile(): string {
    return join(this.#folder, 'emulators.log');
  }

  get log(): string {
    return readIfPresent(this.logFile) ?? '';
  }

  /** Settles if the emulators stop, for whatever reason. */
  get ended(): Promise<unknown> {
    return Promise.race([this.#daemon?.ended, this.#instance?.ended]);
  }

  async fleet(
    config?: unknown,
    { name = uniqueName('fleet'), secrets = {} }: FleetOptions = {},
  ): Promise<Fleet> {
    if (!this.#instance) throw new Error('The stack has not started.');
    const fleet = new Fleet(this.url, await this.#instance.ask({ createFleet: name }));
    if (Object.keys(secrets).length > 0) {
      const env = secretsEnv(fleet.name, secrets);
      this.#addSecrets(env);
      await this.#instance.ask({ env });
      // A function's process reads secrets as it starts, and switching triggers back on ends them all.
      await this.withoutTriggers(async () => {});
    }
    if (config !== undefined) await fleet.configure(config);
    return fleet;
  }

  async withoutTriggers(act: () => Promise<unknown>): Promise<void> {
    const hub = `http://${this.env.FIREBASE_EMULATOR_HUB}/functions`;
    await administer('PUT', `${hub}/disableBackgroundTriggers`);
    try {
      await act();
    } finally {
      await administer('PUT', `${hub}/enableBackgroundTriggers`);
    }
  }

  /** Runs a scheduled function now, which the emulator never does by itself. */
  schedule(name: string): Promise<void> {
    return administer('POST', `${this.emulatorUrl}/${name}-0`, {});
  }

  async stop(): Promise<void> {
    this.#stopClock?.();
    await this.#db?.terminate();
    await this.#instance?.kill();
    await this.#daemon?.stop();
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  async #copyFunctions(): Promise<string> {
    const source = join(root, 'functions');
    const copy = join(this.#folder, 'functions');
    mkdirSync(copy);
    cpSync(join(source, 'package.json'), join(copy, 'package.json'));
    for (const [from, to] of [
      [root, this.#folder],
      [source, copy],
    ] as const) {
      const modules = join(from, 'node_modules');
      if (existsSync(modules)) symlinkSync(modules, join(to, 'node_modules'), 'junction');
    }
    this.#addSecrets({ ...localSettings(), PALINODE_SIGNING_KEYS: this.env.PALINODE_SIGNING_KEYS });
    return buildFunctions(join(copy, 'lib'));
  }

  #serve(entry: string): Promise<Instance> {
    return Instance.start({
      entry,
      port: this.ports.http,
      env: { ...process.env, ...localSettings(), ...this.env },
      log: (line) => appendFileSync(this.logFile, `${line}\n`),
    });
  }

  #addSecrets(env: NodeJS.ProcessEnv): void {
    const lines = Object.entries(env).map(([name, value]) => `${name}=${JSON.stringify(value)}\n`);
    appendFileSync(join(this.#folder, 'functions', '.secret.local'), lines.join(''));
  }

  #writeConfig(): void {
    const { websocket, http: _, ...ports } = this.ports;
    const emulators = emulatorSettings(ports);
    emulators.firestore = { ...emulators.firestore, websocketPort: websocket };
    const rules = 'firestore.rules';
    cpSync(join(root, rules), join(this.#folder, rules));
    const config = { functions: { source: 'functions' }, firestore: { rules }, emulators };
    writeFileSync(join(this.#folder, 'firebase.json'), JSON.stringify(config));
  }

  async #launch({ dataFolder }: SuiteOptions): Promise<Daemon> {
    const args = ['emulators:start', '--project', this.project, '--only', EMULATORS.join()];
    if (dataFolder) args.push('--export-on-exit', dataFolder);
    if (dataFolder && existsSync(dataFolder)) args.push('--import', dataFolder);
    return startDaemon({
      name: 'The Firebase emulators',
      command: [process.execPath, await firebaseCli(), ...args],
      logFile: this.logFile,
      ready: FIREBASE_READY,
      env: {
        // The emulator starts a process for each request in progress, up to this many.
        FUNCTIONS_EMULATOR_PARALLEL: process.env.FUNCTIONS_EMULATOR_PARALLEL ?? '4',
        NODE_COMPILE_CACHE: COMPILE_CACHE,
        // The CLI finds a running suite through a file here, named after the project.
        TMPDIR: this.#folder,
        ...(await firebaseEnv()),
      },
    });
  }
}
