// `npm run test:package [-- tarball | git | functions]`: installs as a user does, outside the checkout.
// It takes minutes and needs a registry. It is plain JavaScript, so that it runs under the machine's own Node.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { root } from '../../scripts/bootstrap/setup.js';
import { toolchainPath } from '../../scripts/bootstrap/toolchain.js';
import { block } from '../manual/blocks.js';
import { runBlock } from '../manual/shell.js';

const SECRET = `planted-${process.pid}-secret`;
const HIDING_PLACES = [
  '.env',
  'functions/.env',
  'functions/.secret.local',
  'functions/src/account.json',
  'template/.env',
  'dashboard/.env.local',
];
// The sample agent, with its worker left online.
const SALE = `
  import { Palinode } from 'palinode-agents';
  import { startSale } from './agent.ts';
  import { tools } from './shop.ts';
  const palinode = new Palinode();
  palinode.work(tools);
  console.log(await startSale(palinode));`;
const folder = mkdtempSync(join(tmpdir(), 'palinode-install-'));
// Without what `npm run` adds: a user's shell has neither its variables nor this checkout's programs.
const shell = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_(registry|cache|userconfig))|PALINODE_(?!CACHE)|INIT_CWD)/.test(name),
    ),
  ),
  PATH: process.env.PATH.replace(/[^:]*node_modules[^:]*:/g, ''),
  METADATA_SERVER_DETECTION: 'none',
};

const CHECKS = {
  async tarball() {
    const clone = copyOfCheckout('packed');
    run(clone, 'npm ci');
    for (const place of HIDING_PLACES) writeFileSync(join(clone, place), `KEY=${SECRET}\n`);
    const tarball = join(clone, run(clone, 'npm pack --silent').trim());
    const app = await useAsNewcomer('from-tarball', block('docs/cli.md', 'palinode init'), {
      'palinode-agents': `'${tarball}'`,
    });
    await followProjectReadme(app);
  },

  async git() {
    const clone = copyOfCheckout('repository');
    run(
      clone,
      'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test',
    );
    await useAsNewcomer('from-git', block('README.md', 'palinode init'), {
      'file:///path/to/your/clone': `'${pathToFileURL(clone)}'`,
    });
  },

  async functions() {
    const alone = join(folder, 'functions');
    const whole = copyOfCheckout('whole');
    run(whole, 'node scripts/cloud/pin.js');
    cpSync(join(whole, 'functions'), alone, { recursive: true });
    const env = { ...shell, PATH: await toolchainPath(['nodejs']) };
    // Cloud Build is sent what was built, and installs only what that needs.
    run(alone, 'npm ci && npm run build && npm ci --omit=dev', env);
    const port = await freePort();
    const server = spawn(
      'node',
      ['node_modules/.bin/functions-framework', '--target=api', `--port=${port}`],
      {
        cwd: alone,
        env: {
          ...env,
          GCLOUD_PROJECT: 'demo-alone',
          FIRESTORE_EMULATOR_HOST: `127.0.0.1:${await freePort()}`,
        },
        stdio: 'inherit',
      },
    );
    try {
      const ask = () => fetch(`http://127.0.0.1:${port}/openapi.json`).catch(() => undefined);
      while (server.exitCode === null && !(await ask())) await sleep(200);
      assert.match(await (await ask()).text(), /"openapi"/);
    } finally {
      server.kill();
    }
  },
};

function run(cwd, command, env = shell) {
  const started = Date.now();
  const { status, stdout, stderr } = spawnSync(command, { cwd, env, shell: true, encoding: 'utf8' });
  assert.equal(status, 0, `${command} failed in ${cwd}:\n${stdout.slice(-4000)}${stderr.slice(-4000)}`);
  console.log(`  ${command.slice(0, 70)} (${Math.round((Date.now() - started) / 1000)} s)`);
  return stdout;
}

function copyOfCheckout(name) {
  const files = run(root, 'git ls-files -z --cached --others --exclude-standard').split('\0');
  for (const path of files.filter((one) => one && existsSync(join(root, one))))
    cpSync(join(root, path), join(folder, name, path));
  return join(folder, name);
}

/** Follows a page's two lines, to install and to start, in an empty project. Returns the project that they write. */
async function useAsNewcomer(name, lines, fill) {
  const project = join(folder, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "private": true }\n');
  await runBlock(lines, [/added \d+ packages/, /The run was undone/], { cwd: project, env: shell, fill });
  assert.deepEqual(
    readdirSync(join(project, 'node_modules')).filter((one) => /firebase|google/.test(one)),
    [],
  );
  const installed = readdirSync(join(project, 'node_modules', 'palinode-agents'), {
    recursive: true,
    withFileTypes: true,
  });
  for (const found of installed.filter((one) => one.isFile())) {
    assert(
      !readFileSync(join(found.parentPath, found.name), 'utf8').includes(SECRET),
      `${found.name} holds a secret`,
    );
  }
  run(project, `node --input-type=module -e "import { Palinode, defineTools } from 'palinode-agents'"`);
  assert.match(run(project, 'npx --no palinode config check app/palinode.yaml'), /^Valid/);
  assert.match(
    run(join(project, 'app'), 'npx --no palinode deploy --dry-run'),
    /nothing was read or changed/,
  );
  run(join(project, 'app'), 'npm ci --dry-run');
  return join(project, 'app');
}

async function followProjectReadme(cwd) {
  const env = { ...shell };
  const running = [];
  /** Leaves a command running, and returns its output once that matches. */
  async function start(command, ready) {
    const child = spawn(command, {
      cwd,
      env,
      shell: true,
      detached: true,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    running.push({ child, closed: once(child, 'close') });
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
    while (!ready.test(output)) {
      assert.equal(child.exitCode ?? child.signalCode, null, `${command} ended:\n${output}`);
      await sleep(200);
    }
    return output;
  }
  async function startDev(_run, command) {
    const output = await start(command, /Ctrl\+C/);
    for (const [, name, value] of output.matchAll(/^export (\w+)=(.*)$/gm)) env[name] = value;
  }
  let runId = '';
  async function startAgent(makeKey) {
    [env.PALINODE_AGENT_KEY] = /^pal_\w+$/m.exec(await makeKey());
    writeFileSync(join(cwd, 'agent', 'sale.ts'), SALE);
    runId = (await start('node scripts/bootstrap.js --no-java agent/sale.ts', /\n/)).trim();
  }

  const options = { cwd, env, input: 'yes\n', fill: { PROJECT: 'acme-palinode', RUN: () => runId } };
  try {
    await runBlock(block('template/README.md', '--dry-run'), [/nothing was read or changed/], options);
    await runBlock(block('template/README.md', 'npm run dev'), [/The run was undone/, startDev], options);
    const undone = /compensated +verified.*reversed +verified/s;
    await runBlock(
      block('template/README.md', 'keys create'),
      [/pricing/, startAgent, /pricing/, undone],
      options,
    );
  } finally {
    for (const { child, closed } of running.reverse()) {
      if ((child.exitCode ?? child.signalCode) === null) process.kill(-child.pid, 'SIGINT');
      await closed;
    }
  }
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  server.close();
  return port;
}

try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS)) {
    assert(
      Object.hasOwn(CHECKS, name),
      `There is no check ${name}. There are: ${Object.keys(CHECKS).join(', ')}`,
    );
    console.log(`${name}, under Node ${process.versions.node}:`);
    await CHECKS[name]();
  }
  console.log('Passed.');
} finally {
  rmSync(folder, { recursive: true, force: true });
}
