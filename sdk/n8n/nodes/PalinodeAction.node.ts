import type { IExecuteFunctions, INodeExecutionData, INodeType, INodeTypeDescription } from 'n8n-workflow';
import type { ExecuteReply } from '../../../functions/src/protocol/gate.ts';
import { type Api, ApiError } from '../../api.ts';
import { executeWaitsFor } from '../../client/waiting.ts';
import {
  apiOf,
  CALL_FIELDS,
  CREDENTIAL,
  operationField,
  requestOf,
  route,
  shownFor,
  textField,
  textOf,
  WAIT_FIELD,
} from './calls.ts';

const [VERIFIED, REVIEW_REQUIRED, DENIED, EXECUTION_FAILED] = [0, 1, 2, 3];

/** Has Palinode make a call and read its effect back. */
export class PalinodeAction implements INodeType {
  description: INodeTypeDescription = {
    displayName: 'Palinode Action',
    name: 'palinodeAction',
    icon: 'fa:undo',
    group: ['output'],
    version: 1,
    subtitle: '={{ $parameter.operation === "execute" ? $parameter.tool : "resume" }}',
    description: 'Have Palinode run a tool and verify its effect',
    defaults: { name: 'Palinode Action' },
    inputs: ['main'],
    outputs: ['main', 'main', 'main', 'main'],
    outputNames: ['Verified', 'Review Required', 'Denied', 'Execution Failed'],
    credentials: [{ name: CREDENTIAL, required: true }],
    properties: [
      operationField(
        { name: 'Execute', value: 'execute', action: 'Run a tool' },
        { name: 'Resume', value: 'resume', action: 'Resume an action that was waiting' },
      ),
      ...shownFor('execute', CALL_FIELDS),
      ...shownFor('resume', [
        {
          ...textField('Action ID', 'actionId', 'From an item of Review Required', true),
          default: '={{ $json.palinode.actionId }}',
        },
      ]),
      WAIT_FIELD,
      {
        displayName: 'Accept Unchecked',
        name: 'acceptUnchecked',
        type: 'boolean',
        default: false,
        description: 'Whether an action whose manifest states no effect to check also leaves by Verified',
      },
    ],
  };

  async execute(this: IExecuteFunctions): Promise<INodeExecutionData[][]> {
    const api = await apiOf(this);
    const resumes = this.getNodeParameter('operation', 0, 'execute') === 'resume';
    const acceptUnchecked = this.getNodeParameter('acceptUnchecked', 0, false) === true;
    return route<ExecuteReply>(this, {
      outputs: 4,
      prepare: (item) => {
        if (resumes) {
          const id = textOf(this, 'actionId', item);
          return () => resume(api, id);
        }
        let request = requestOf(this, item);
        return () => {
          const body = request;
          request = { ...body, context: undefined };
          return api.send({ method: 'POST', path: 'execute', body, repeatable: true });
        };
      },
      waitingFor: executeWaitsFor,
      output({ state, check }) {
        if (state === 'denied' || state === 'cancelled') return DENIED;
        if (state === 'failed') return EXECUTION_FAILED;
        const good = check === 'verified' || (check === 'unchecked' && acceptUnchecked);
        return state === 'executed' && good ? VERIFIED : REVIEW_REQUIRED;
      },
      // With no answer it may have run, and a fault in asking about an action says nothing of the action.
      outputOfError: (lost) => (lost || resumes ? REVIEW_REQUIRED : EXECUTION_FAILED),
    });
  }
}

/** Repeating the recorded call does its overdue work. Where its arguments are not stored in full, it is only read. */
async function resume(api: Api, id: string | undefined): Promise<ExecuteReply> {
  const { runId, callId, tool, onBehalfOf, detail, ...action } = await api.call('getAction', { id });
  const { args, effect, result, error } = detail;
  const { id: actionId, tier, state, check, code, reason, rule } = action;
  const standing = { actionId, tier, state, check, code, reason, rule, result, error };
  if (!args) return standing;
  const body = { runId, callId, tool, onBehalfOf, args, effect };
  return api
    .send<ExecuteReply>({ method: 'POST', path: 'execute', body, repeatable: true })
    .catch((fault) => {
      if (fault instanceof ApiError && !fault.passing) return standing;
      throw fault;
    });
}
