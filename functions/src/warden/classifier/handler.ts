import { bodyJson, servePost } from '../../platform/http.ts';
import { parseOrRefuse } from '../../protocol/errors.ts';
import { type ClassifyReply, ClassifyRequest } from '../../protocol/gate.ts';
import type { Manifest } from '../../protocol/manifest.ts';
import { authenticate, type Caller } from '../../registry/authenticate.ts';
import { strictest } from './finding.ts';
import { askLater, askModel, type ModelAnswer, questionOf, storedAnswer } from './model.ts';
import { classifyByRules, type RuleAnswer, replyOf } from './rules.ts';

/** Advice only: the Warden goes by the manifest, and denies a tool that has none. */
export const classify = servePost('classify', async (http): Promise<ClassifyReply> => {
  const caller = await authenticate(http, ['agent', 'operator']);
  const request = parseOrRefuse(ClassifyRequest, await bodyJson(http, undefined, 'keep'));
  const manifest = caller.setup.tools.get(request.tool);
  if (manifest) return classifyByManifest(manifest);
  const rules = classifyByRules(request);
  return rules.sure ? replyOf(rules) : classifyByModel(caller, request, rules);
});

/** A case can turn on the pre-state, which is not read here, so the least reversible one is given. */
function classifyByManifest({ tier, cases = [] }: Manifest): ClassifyReply {
  const worst = strictest([{ tier }, ...cases.map((one) => ({ tier: one.tier ?? tier }))])?.tier ?? tier;
  const reason =
    worst === tier
      ? 'The configuration says so'
      : `The configuration says ${tier}, and ${worst} in some cases`;
  return { tier: worst, source: 'manifest', reason };
}

async function classifyByModel(
  { fleet, id: payer, setup }: Caller,
  request: ClassifyRequest,
  rules: RuleAnswer,
): Promise<ClassifyReply> {
  const { gemini } = setup.config;
  const byDefault = (why: string) => replyOf({ ...rules, reason: `${rules.reason}. ${why}` });
  if (!gemini) return byDefault('Gemini is not configured');
  const question = questionOf(request);
  const stored = await storedAnswer(fleet, gemini, question);
  if (stored) return noLowerThan(rules, stored);
  if (!request.wait) {
    await askLater(fleet, gemini, { question, payer }, Date.now());
    return byDefault('Gemini has been asked: ask again, or send wait');
  }
  const result = await askModel(fleet, gemini, { question, payer });
  return result.ok ? noLowerThan(rules, result.answer) : byDefault(result.reason);
}

function noLowerThan({ floor }: RuleAnswer, answer: ModelAnswer): ClassifyReply {
  const raised = {
    tier: floor,
    reason: `The model said ${answer.tier}, but the tool itself admits to ${floor}`,
  };
  return { ...(strictest([answer, raised]) ?? raised), source: 'model' };
}
