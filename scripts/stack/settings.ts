import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { readIfPresent, root, SetupError } from '../bootstrap/setup.js';

/** What the user has put where the Functions emulator looks. */
export function localSettings(): NodeJS.ProcessEnv {
  const text = ['.env.local', '.secret.local'].map(
    (file) => readIfPresent(join(root, 'functions', file)) ?? '',
  );
  const settings = parseEnv(text.join('\n'));
  // The emulator would drop every secret for one such name, and then ask Secret Manager for them.
  const refused = Object.keys(settings).find(
    (name) => !/^(?!FIREBASE_|X_GOOGLE_|EXT_)[A-Z_][A-Z0-9_]*$/.test(name),
  );
  if (refused) {
    throw new SetupError(
      `The Functions emulator refuses the name ${refused}, in functions/.secret.local or .env.local. ` +
        'Use capitals, digits and underscores, and no prefix that Firebase reserves.',
    );
  }
  return settings;
}
