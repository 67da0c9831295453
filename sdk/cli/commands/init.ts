import type { Command } from 'commander';
import { report, shellWord } from '../terminal.ts';

export function register(program: Command): void {
  program
    .command('init')
    .description('write a project of your own: a configuration, an agent, the functions and the dashboard')
    .argument('<dir>', 'a new folder, or one that has none of its files')
    .action(async (dir: string, _options, command: Command) => {
      const files = await (await import('../new-project.ts')).writeProject(dir);
      report(command, { dir, files }, () => [
        `Wrote a Palinode project in ${dir}. To see a run being undone:`,
        '',
        `  cd ${shellWord(dir)} && npm start`,
        '',
        'The first start installs what it needs. README.md says what comes next.',
      ]);
    });
}
