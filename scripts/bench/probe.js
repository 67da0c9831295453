// Loaded before the Functions Framework's own command. It keeps that to loopback, says when it listens,
// and answers any message with the most kilobytes that the process has held.
import { readFileSync } from 'node:fs';
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (_port, ready) {
  return listen.call(this, 0, '127.0.0.1', () => {
    ready();
    process.send(this.address().port);
  });
};
// On Linux `maxRSS` starts from the size of the process that forked this one.
const peak = () =>
  process.platform === 'linux'
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
    : process.resourceUsage().maxRSS;
process.on('message', () => process.send(peak()));
process.on('disconnect', () => process.exit());
