// The framework finds a tool's parser by its `invoke`. A supervised tool has another, so its `needsApproval`
// would be given the arguments as the model wrote them, and not as the tool gets them.
import { type FunctionTool, tool as makeTool } from '@openai/agents';
import {
  getFunctionToolApprovalInput,
  hasDynamicFunctionToolApprovalPolicy,
  hasInspectableFunctionToolArguments,
  prepareFunctionToolInput,
} from '@openai/agents-core/utils/internal';

/** False where two copies of the framework are installed, since each knows only its own tools. */
const canParse =
  prepareFunctionToolInput(
    makeTool({
      name: 'probe',
      description: '',
      parameters: { type: 'object', properties: {}, required: [], additionalProperties: false },
      execute: () => '',
    }),
    '{}',
  ) !== undefined;

/** A tool's `needsApproval` for its supervised form. Where the parsed arguments cannot be had, a person is asked. */
export function approvalOf(tool: FunctionTool): FunctionTool['needsApproval'] {
  if (!hasDynamicFunctionToolApprovalPolicy(tool)) return tool.needsApproval;
  return async (context, written, callId) => {
    if (!canParse) return true;
    const { result } = prepareFunctionToolInput(tool, JSON.stringify(written)) ?? {};
    const args = result?.success ? getFunctionToolApprovalInput(result.value) : written;
    return !hasInspectableFunctionToolArguments(args) || tool.needsApproval(context, args as never, callId);
  };
}
