const LOOPBACK = ['127.0.0.1', 'localhost', '[::1]'];

/** Why Palinode cannot safely be at this address, if it cannot. The address is never quoted: it may hold a password. */
export function addressFault(address: string): string | undefined {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    return 'PALINODE_URL must begin with https://, and hold no password.';
  }
  if (url.protocol === 'https:' || LOOPBACK.includes(url.hostname)) return undefined;
  return `Over http:// keys would pass to and from ${url.hostname} unencrypted. Use https://.`;
}
