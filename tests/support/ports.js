// Games that bind a port, and machines that lack a kind of socket.

import { ROOT } from './processes.js';

// A prefix for a command.
export const withoutFamily = (family) => ['python3', `${ROOT}/tests/support/without_family.py`, family];

// A game that waits for a line on its standard input, binds `port` at each of `addresses`, and says "bound".
export function bindingGame(port, addresses = ['127.0.0.1'], { tcp = false, ipv6Only = false, ready = false } = {}) {
  const script = `
    const { once } = require('events');
    (async () => {
      await once(process.stdin, 'data');
      for (const host of ${JSON.stringify(addresses)}) {
        const isV6 = host.includes(':');
        const ipv6Only = isV6 && ${ipv6Only};
        const socket = ${tcp}
          ? require('net').createServer().listen({ host, port: ${port}, ipv6Only })
          : require('dgram').createSocket({ type: isV6 ? 'udp6' : 'udp4', ipv6Only }).bind(${port}, host);
        await once(socket, 'listening');
      }
      if (${ready}) await fetch('http://127.0.0.1:' + process.env.AGONES_SDK_HTTP_PORT + '/ready', { method: 'POST' });
      console.log('bound');
    })();`;
  return [process.execPath, '-e', script];
}

export async function letBind(agent) {
  agent.child.stdin.write('\n');
  await agent.said(/^bound$/m);
}
