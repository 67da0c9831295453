import type { Command } from 'commander';
import { connect } from '../connection.ts';
import { report } from '../terminal.ts';

export function register(program: Command): void {
  for (const [name, description, done] of [
    ['pause', 'refuse every new action of the fleet, or of one agent', 'Paused'],
    ['resume', 'end a pause', 'Resumed'],
  ] as const) {
    program
      .command(name)
      .description(description)
      .argument('[agent]', 'only this agent')
      .option('--reason <text>', 'kept in the ledger')
      .action(async (agent: string | undefined, { reason }: { reason?: string }, command: Command) => {
        const reply = await (await connect(command)).call(name, { input: { agent, reason } });
        report(command, reply, () => [`${done} ${agent ?? 'the fleet'}.`]);
      });
  }
}
