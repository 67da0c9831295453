import { Document, isMap, isScalar, visit } from 'yaml';
import type { ConfigInput } from '../../../functions/src/protocol/config.ts';
import { plain } from '../terminal.ts';
import type { BuiltIn } from './built-in.ts';
import type { Proposal } from './propose.ts';

const HEADING = ` A draft, from names, fields and results. Read each manifest before you apply it, above all
 those of tier read, which nothing checks. --write adds it to palinode.yaml, with its grants.`;

export function draftConfig(
  proposals: Proposal[],
  connector: string,
  agents: string[],
  server?: BuiltIn,
): ConfigInput {
  const tools = Object.fromEntries(proposals.map(({ tool, manifest }) => [tool, manifest]));
  return {
    connectors: { [connector]: { type: 'worker', agents, ...(server && { server }) } },
    ...(proposals.length > 0 && { tools }),
  };
}

/** As YAML, with each proposal's notes above it. */
export function draftLines(config: ConfigInput, proposals: Proposal[]): string[] {
  const document = new Document(config, { aliasDuplicateObjects: false });
  const [name] = Object.entries(config.connectors ?? {}).find(([, settings]) => 'server' in settings) ?? [];
  const builtIn = ` This server's manifests are built in, as ${name}.TOOL. Grant its agent "${name}.*".`;
  document.commentBefore = [name && builtIn, (!name || proposals.length > 0) && HEADING]
    .filter(Boolean)
    .join('\n');
  const tools = document.get('tools');
  for (const { key } of isMap(tools) ? tools.items : []) {
    if (!isScalar(key)) continue;
    const notes = proposals.find(({ tool }) => tool === key.value)?.notes ?? [];
    key.commentBefore = notes.map((note) => ` ${plain(note)}`).join('\n');
  }
  // Only between double quotes does YAML read the terminal's escape of a character as that character.
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === 'string' && plain(node.value) !== node.value) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0 }).trimEnd().split('\n');
}
