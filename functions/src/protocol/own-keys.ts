/** The three parts of `pal_FLEET_ID_SECRET`. */
export const API_KEY = /pal_([a-z0-9-]{1,63})_([0-9a-f]{24})_([0-9a-f]{48})/;

/** The private parts of PALINODE_SIGNING_KEYS, also where that JSON is quoted inside other text. */
const SIGNING_KEY = /"(?:pepper|d)\\{0,15}"\s{0,3}:\s{0,3}\\{0,15}"[\w-]{43}["\\]/;

/** Whether the text holds one of Palinode's API keys, or its signing keys. */
export function holdsOwnKey(text: string): boolean {
  return API_KEY.test(text) || SIGNING_KEY.test(text);
}
