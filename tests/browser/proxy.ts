import { once } from "node:events";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";

/** A name that only the test's browser resolves, to loopback. It is no secure context, as many a hub is not. */
export const proxyHost = "hub.test";
const prefix = "/user/x/proxy/8080";

/**
 * Shows the server at `target()` under a path, as JupyterHub does. It keeps Authorization for itself, and it notes
 * every address that it is asked for in `log`.
 */
export async function startProxy(target: () => string, log: string[]): Promise<{ url: string; server: Server }> {
  const server = createServer((incoming, outgoing) => {
    const { url = "", method, headers } = incoming;
    log.push(url);
    if (!url.startsWith(`${prefix}/`)) return void outgoing.writeHead(404).end();
    const options = { method, headers: { ...headers, authorization: "token of-the-hub" }, agent: false };
    const onward = request(target() + url.slice(prefix.length), options, (reply) => {
      outgoing.writeHead(reply.statusCode ?? 502, reply.headers);
      pipeline(reply, outgoing, () => {});
    });
    onward.on("error", () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(503).end("No server")));
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://${proxyHost}:${(server.address() as AddressInfo).port}${prefix}/`, server };
}
