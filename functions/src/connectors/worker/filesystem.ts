import type { Manifest, Observe } from '../../protocol/manifest.ts';

// No tool names a resource, because a move touches two, so steps are undone strictly in reverse.
// Tools named `palinode.*` are the proxy's own.

/** One file has many spellings. A proxy that runs beside its server adds the real one to the arguments. */
const real = (field: string): string => `\${has(args.real) ? args.real.${field} : args.${field}}`;
const path = real('path');

const content: Observe = {
  tool: 'palinode.read',
  args: { tool: 'read_text_file', args: { path }, absent: 'ENOENT', checkText: true, id: path },
  // By its id a dry run knows that a file which a folder's listing shows will have been removed.
  ignore: ['id'],
};

const located = { path, exact: '${has(args.real)}' };

const putBack: Manifest = {
  tier: 'T0',
  observe: content,
  undo: { tool: 'write_file', args: { ...located, content: '${before.content}' } },
};

/** The server reads and writes UTF-8 alone, so other bytes could not be written back. */
const notText = {
  when: '${before != null && (has(before.isText) ? !before.isText : before.content.contains("\\ufffd"))}',
  tier: 'T3',
  undo: 'none',
} as const;

const made = { ...located, to: '${before}' };
const remove = { tool: 'palinode.remove_file', args: located };

const READS = [
  'read_file',
  'read_text_file',
  'read_media_file',
  'read_multiple_files',
  'list_directory',
  'list_directory_with_sizes',
  'directory_tree',
  'search_files',
  'get_file_info',
  'list_allowed_directories',
];

/** For `@modelcontextprotocol/server-filesystem`, behind `palinode proxy`. */
export const FILESYSTEM: Record<string, Manifest> = {
  ...Object.fromEntries(READS.map((name) => [name, { tier: 'read' }])),
  write_file: {
    ...putBack,
    cases: [
      notText,
      { when: '${before == null && has(args.real)}', undo: remove },
      // The server cannot delete, so a proxy that does not share its disk can only move the file aside.
      {
        when: '${before == null}',
        tier: 'T1',
        undo: { ...remove, expect: [{ path: '', op: 'equals', value: null }] },
      },
    ],
  },
  edit_file: { ...putBack, cases: [notText] },
  move_file: {
    tier: 'T0',
    observe: {
      tool: 'palinode.ends_of_move',
      args: {
        source: real('source'),
        destination: real('destination'),
        moved: '${args.?real.?moved.orValue("")}',
        held: '${args.?real.?held.orValue("")}',
      },
    },
    undo: { tool: 'move_file', args: { source: real('destination'), destination: real('source') } },
  },
  create_directory: {
    tier: 'T0',
    observe: { tool: 'palinode.folders', args: located },
    undo: {
      tool: 'palinode.remove_folders',
      args: made,
      dependants: [{ tool: 'palinode.files_in_folders', args: made }],
    },
    cases: [{ when: '${!has(args.real)}', tier: 'T2', undo: 'none' }],
  },
};
