// The queue's behavior without a server. test/integration/queue.test.js has the rest.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { connectQueue, startWorker } from "quantwasm/queue";
import { parseAddress } from "../../../dist/training/queue/address.js";
import { assertThrows, assertRejects } from "../../support/assert.js";
import { runCli, createTempDirectory } from "../../support/cli.js";
import { findFreePort } from "../../support/queue.js";

test("a URL gives the address, and an error does not repeat an invalid one", () => {
  assert.equal(parseAddress("rediss://me:p%40ss@queue.example:7000/2"), {
    host: "queue.example",
    port: 7000,
    db: 2,
    username: "me",
    password: "p@ss",
    tls: { servername: "queue.example" },
  });
  const { host, port, db, tls } = parseAddress("valkey://[::1]");
  assert.equal([host, port, db, tls], ["::1", 6379, 0, undefined]);
  for (const url of [
    "s3cret",
    "http://:s3cret@host",
    "redis://me:12/s3cret@host",
    "redis://s3cret#@host",
    "redis://:s3cret%@host",
    "redis://host?password=s3cret",
  ]) {
    assertThrows(() => parseAddress(url), "INVALID_ARGUMENT", /^(?!.*s3cret)The queue must be a URL/);
  }
});

test("with no server, the coordinator and the worker fail immediately, before any data is read", async () => {
  const url = `redis://:s3cret@127.0.0.1:${await findFreePort()}`;
  const pattern = /^(?!.*s3cret).*Cannot use the queue's server at 127.0.0.1:\d+: connect ECONNREFUSED/s;
  await assertRejects(connectQueue(url), "QUEUE_FAILURE", pattern);
  await assertRejects(startWorker(url), "QUEUE_FAILURE", pattern);
  const { status, stderr } = runCli(["actions", "train", createTempDirectory(), "--queue", url], { timeout: 20_000 });
  assert.is(status, 1);
  assert.match(stderr, pattern, stderr);
});

test("without the optional peers, --queue says what to install", async () => {
  const root = createTempDirectory();
  for (const path of ["dist", "package.json"]) cpSync(path, join(root, path), { recursive: true });
  mkdirSync(join(root, "node_modules"));
  for (const name of readdirSync("node_modules").filter((each) => !["bullmq", "ioredis"].includes(each))) {
    symlinkSync(resolve("node_modules", name), join(root, "node_modules", name));
  }
  const command = [join(root, "dist/cli/main.js"), "worker", "--queue", `redis://127.0.0.1:${await findFreePort()}`];
  assert.match(
    spawnSync(process.execPath, command, { encoding: "utf8" }).stderr,
    /^error: .*npm install bullmq ioredis\n$/,
  );
});

test.run();
