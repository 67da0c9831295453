// The framework's tools that are not functions, and that act in this process.
import {
  type ApplyPatchResult,
  type ApplyPatchTool,
  type Computer,
  type ComputerTool,
  computerTool,
  type Editor,
  type RunContext,
  type ShellResult,
  type ShellTool,
} from '@openai/agents';
import { mapValues } from '../../../functions/src/protocol/json.ts';
import type { Refused } from '../../client/refused.ts';
import type { FrameworkWork } from '../guard.ts';
import { overriding } from '../overriding.ts';

/** Makes one call of a tool under supervision. */
export type Supervised = <T>(args: unknown, context: RunContext, work: FrameworkWork<T>) => Promise<T>;

const wordsFor = (refusal: Refused): string => JSON.stringify(refusal.forModel());

/** A command that has run is executed, whatever its exit code. */
export function guardShell(tool: ShellTool, context: RunContext, supervised: Supervised): ShellTool {
  const { shell } = tool;
  if (!shell) return tool;
  const run: typeof shell.run = (action) =>
    supervised<ShellResult>(action, context, {
      perform: () => shell.run(action),
      replay: (stored) => stored as ShellResult,
      refused: (refusal) => ({
        output: [{ stdout: '', stderr: wordsFor(refusal), outcome: { type: 'exit', exitCode: null } }],
      }),
    });
  return { ...tool, shell: overriding(shell, { run }) } as ShellTool;
}

export function guardPatches(
  tool: ApplyPatchTool,
  context: RunContext,
  supervised: Supervised,
): ApplyPatchTool {
  const { editor } = tool;
  const guarded =
    (method: keyof Editor) =>
    (...given: Parameters<Editor[keyof Editor]>) =>
      supervised<ApplyPatchResult | undefined>(given[0], context, {
        perform: () => Reflect.apply(editor[method], editor, given),
        ending: (result) =>
          result?.status === 'failed'
            ? { outcome: 'unknown', error: result.output }
            : { outcome: 'succeeded', result },
        replay: (stored) => (stored ?? undefined) as ApplyPatchResult | undefined,
        refused: (refusal) => ({ status: 'failed', output: wordsFor(refusal) }),
      });
  const methods = {
    createFile: guarded('createFile'),
    updateFile: guarded('updateFile'),
    deleteFile: guarded('deleteFile'),
  };
  return { ...tool, editor: overriding(editor, methods) };
}

/** Each method that acts, with the names of its parameters. The run's context follows them. */
const ACTIONS = {
  click: ['x', 'y', 'button'],
  doubleClick: ['x', 'y'],
  drag: ['path'],
  keypress: ['keys'],
  move: ['x', 'y'],
  scroll: ['x', 'y', 'scrollX', 'scrollY'],
  type: ['text'],
};

/** The tool may hold a computer, a function that makes one, or `create` and `dispose`. */
export function guardComputer(tool: ComputerTool, supervised: Supervised): ComputerTool {
  const originals = new WeakMap<Computer, Computer>();
  const guarded = (computer: Computer): Computer => {
    const methods = mapValues(ACTIONS, (names, type) => (...given: unknown[]) => {
      const args = { type, ...Object.fromEntries(names.map((name, at) => [name, given[at]])) };
      return supervised<unknown>(args, given[names.length] as RunContext, {
        perform: () => Reflect.apply(Reflect.get(computer, type), computer, given),
        replay: () => undefined,
        // The model is given only a screenshot, and none after an error.
        refused: (refusal) => {
          throw refusal;
        },
      });
    });
    const view = overriding(computer, methods as Partial<Computer>);
    originals.set(view, computer);
    return view;
  };
  const given = tool.computer;
  if ('screenshot' in given) return computerTool({ ...tool, computer: guarded(given) });
  const { create, dispose } = typeof given === 'function' ? { create: given, dispose: undefined } : given;
  return computerTool({
    ...tool,
    computer: {
      create: async (run) => guarded(await create(run)),
      dispose: (run) => dispose?.({ ...run, computer: originals.get(run.computer) ?? run.computer }),
    },
  });
}
