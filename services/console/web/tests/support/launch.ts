import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

/** npm runs its scripts in this package's folder. */
const BINARY = process.env.FLEETWATCH_BINARY ?? "../../../target/debug/fleetwatch";
const START_MS = 600_000;

async function freeAddresses(count: number): Promise<string[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}

/** Runs `fleetwatch` on free ports and an empty data directory, and waits until it has printed `ready`. */
export async function launch(args: string[], ready: string) {
  const dir = mkdtempSync(join(tmpdir(), "fleetwatch-console-"));
  const [api = "", ingest = "", grpc = ""] = await freeAddresses(3);
  const addresses = [`--api-addr=${api}`, `--ingest-addr=${ingest}`, `--grpc-addr=${grpc}`];
  const server = spawn(BINARY, [...args, `--data-dir=${dir}`, ...addresses]);
  const exited = once(server, "close");
  const stop = async () => {
    server.kill();
    await exited;
    rmSync(dir, { recursive: true });
  };
  let output = "";
  for (const stream of [server.stdout, server.stderr])
    stream.on("data", (chunk) => (output += String(chunk)));
  try {
    const deadline = Date.now() + START_MS;
    while (!output.includes(ready)) {
      if (server.exitCode !== null || server.signalCode || Date.now() > deadline)
        throw new Error(`${BINARY} did not start:\n${output}`);
      await setTimeout(100);
    }
    const create = ["token", "create", "--role=admin", "--name=demo-admin", `--data-dir=${dir}`];
    const token = execFileSync(BINARY, create, { encoding: "utf8" }).trim();
    return { url: `http://${api}`, ingestUrl: `http://${ingest}`, token, output, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
