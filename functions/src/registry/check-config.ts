import { WebhookUrl } from '../connectors/webhook.ts';
import { expressionFault } from '../policy/expression.ts';
import { REGRET } from '../policy/rules.ts';
import { conditionOf, mentions } from '../policy/template.ts';
import { DEFAULT_HOLD_SECONDS } from '../protocol/config.ts';
import { describeIssues, PalinodeError } from '../protocol/errors.ts';
import { deeperThan, jsonBytes, own } from '../protocol/json.ts';
import { LIMITS } from '../protocol/limits.ts';
import { readMoney } from '../protocol/money.ts';
import { manifestFaults } from './check-manifest.ts';
import { repairFaults } from './check-repair.ts';
import { buildSetup, refuseFaults, type Setup } from './setup.ts';

/** Checks a configuration whole. It needs no Firestore, and each fault names its path. */
export function checkConfig(document: unknown): Setup {
  if (deeperThan(document)) {
    throw new PalinodeError('too_deep', `The configuration is nested more than ${LIMITS.depth} levels deep.`);
  }
  if (jsonBytes(document) > LIMITS.storedBytes) {
    throw new PalinodeError(
      'too_large',
      `The configuration is over the limit of ${LIMITS.storedBytes} bytes.`,
    );
  }
  const setup = buildSetup(document);
  refuseFaults([
    ...[...setup.tools].flatMap(([name, manifest]) => manifestFaults(`tools.${name}`, manifest, setup)),
    ...agentFaults(setup),
    ...ruleFaults(setup),
    ...holdFaults(setup),
    ...amountFaults('regret.maxAmountPerHour', setup.config.regret.maxAmountPerHour),
    ...toolFaults('screening.prose', Object.keys(setup.config.screening?.prose ?? {}), setup),
    ...notifyFaults(setup),
    ...repairFaults(setup),
  ]);
  return setup;
}

function* agentFaults({ config }: Setup): Generator<string> {
  const accounts = new Set(Object.keys(config.serviceAccounts));
  for (const [name, { budgetPerHour, serviceAccount }] of Object.entries(config.agents)) {
    if (name === REGRET) yield `agents.${name}: this name is Palinode's own`;
    yield* amountFaults(`agents.${name}.budgetPerHour`, budgetPerHour);
    if (!serviceAccount) continue;
    if (accounts.has(serviceAccount)) yield `agents.${name}.serviceAccount: already stands for someone else`;
    accounts.add(serviceAccount);
  }
}

function* amountFaults(path: string, amounts: Record<string, unknown> = {}): Generator<string> {
  for (const [currency, amount] of Object.entries(amounts)) {
    const money = readMoney(amount, 'major', currency);
    if ('fault' in money) yield `${path}.${currency}: ${money.fault}`;
  }
}

/** A safeguard for a misspelt tool would never apply. A pattern may well be meant for tools to come. */
function* toolFaults(path: string, names: string[], { tools }: Setup, hint = ''): Generator<string> {
  for (const name of names.filter((one) => !one.includes('*') && !tools.has(one))) {
    yield `${path}: there is no tool ${name}${hint}`;
  }
}

function* ruleFaults(setup: Setup): Generator<string> {
  const { config } = setup;
  const names = new Set<string>();
  for (const [
    i,
    { name, when, agents = [], tools = [], verdict, holdSeconds },
  ] of config.policy.rules.entries()) {
    const path = `policy.rules.${i}`;
    if (names.has(name)) yield `${path}.name: another rule has this name`;
    names.add(name);
    if (verdict === 'hold' && holdSeconds === undefined) yield `${path}.holdSeconds: a hold needs its window`;
    if (verdict === 'hold' && agents.includes(REGRET)) yield `${path}.verdict: an undo is never held`;
    for (const agent of agents.filter((one) => one !== REGRET && !own(config.agents, one))) {
      yield `${path}.agents: there is no agent ${agent}`;
    }
    const hint = agents.includes(REGRET) ? ' (a rule for regret names the tool that is undone)' : '';
    yield* toolFaults(`${path}.tools`, tools, setup, hint);
    if (when === undefined) continue;
    const fault = expressionFault(conditionOf(when));
    if (fault) yield `${path}.when: ${fault}`;
    else if (agents.join() !== REGRET && mentions(`\${${conditionOf(when)}}`, 'result')) {
      yield `${path}.when: the result is not known before the call`;
    }
  }
}

/** An approval runs from when it is asked for, so it would end before a hold of that length did. */
function* holdFaults({ config: { policy }, tools }: Setup): Generator<string> {
  const behaviours = [...tools].flatMap(([name, manifest]) => [
    { path: `tools.${name}`, ...manifest },
    ...(manifest.cases ?? []).map((one, i) => ({ path: `tools.${name}.cases.${i}`, ...manifest, ...one })),
  ]);
  const byDefault = (['T2', 'T3'] as const).map((tier) => {
    const applies = behaviours.some((one) => one.tier === tier && one.holdSeconds === undefined);
    return [
      `policy.holdSeconds.${tier}`,
      policy.holdSeconds[tier] ?? (applies ? DEFAULT_HOLD_SECONDS : 0),
    ] as const;
  });
  const stated = [...behaviours, ...policy.rules.map((rule, i) => ({ path: `policy.rules.${i}`, ...rule }))];
  for (const [path, seconds = 0] of [
    ...byDefault,
    ...stated.map((one) => [`${one.path}.holdSeconds`, one.holdSeconds] as const),
  ]) {
    if (seconds >= policy.approvalSeconds)
      yield `${path}: a hold of ${seconds} s must be shorter than policy.approvalSeconds (${policy.approvalSeconds}), or an approved call could never leave`;
  }
}

function* notifyFaults({ config, connectors }: Setup): Generator<string> {
  for (const [i, { url, connector, to }] of config.notify.entries()) {
    const issues = url === undefined ? undefined : WebhookUrl.safeParse(url).error?.issues;
    if (issues) yield* describeIssues(issues, ['notify', i, 'url']);
    if (connector === undefined) continue;
    const through = connectors.get(connector);
    if (!through) yield `notify.${i}.connector: there is no connector ${connector}`;
    else if (!through.type.notice)
      yield `notify.${i}.connector: a ${through.typeName} connector cannot carry notices`;
    else if (through.typeName !== 'webhook' && !to) yield `notify.${i}.to: say which channel or address`;
  }
}
