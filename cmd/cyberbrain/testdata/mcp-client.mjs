// Drives `cyberbrain mcp` with the official TypeScript client. The person is a second process.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const person = (...args) => execFileSync("cyberbrain", args, { encoding: "utf8" });
const pending = () => JSON.parse(person("approvals", "pending", "--json"));
const includes = (actual, some) => assert.deepEqual({ ...actual, ...some }, actual);
async function until(condition) {
  while (!condition()) await sleep(10);
}

async function connect(...flags) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "cyberbrain", args: ["mcp", ...flags], env: process.env, cwd: "shop" }));
  // The client checks each result against the schemas that it has listed.
  return [client, (await client.listTools()).tools];
}

/** Makes a call, and decides it when a progress notice says that it waits. */
function decided(client, name, args, decide) {
  const seen = new Set();
  return client.callTool({ name, arguments: args }, undefined, {
    onprogress({ message }) {
      const id = /request (\w{8})/.exec(message)?.[1];
      if (!id || seen.has(id)) return;
      seen.add(id);
      decide(id);
    },
  });
}

mkdirSync("shop");
writeFileSync("shop/keep.txt", "kept");
person("workspace", "add", "shop");

const [client, tools] = await connect("--scopes", "python,shell,read_file,docker");
assert.deepEqual(tools.map((tool) => [tool.name, tool.annotations.readOnlyHint ?? false, tool.annotations.openWorldHint]),
  [["execute_python", false, false], ["execute_shell", false, false], ["read_file", true, false], ["wait", true, false]]);

const ran = await decided(client, "execute_python", { code: "print(6 * 7)", hosts: null }, (id) => person("approvals", "approve", id));
includes(ran.structuredContent, { status: "succeeded", exit_code: 0, stdout: "42\n" });

const denied = await decided(client, "execute_shell", { code: "rm keep.txt" }, (id) => person("approvals", "deny", id, "--reason", "not that"));
assert.ok(denied.isError);
assert.match(denied.structuredContent.message, /Approval denied.*not that/);

for (const args of [{ code: "ls", workspace: "other" }, { code: "ls", hosts: ["example.invalid"] }, { code: 7 }]) {
  const refused = await client.callTool({ name: "execute_shell", arguments: args });
  assert.deepEqual([refused.isError, refused.structuredContent.status], [true, "refused"]);
}

const cancel = new AbortController();
const cancelled = client.callTool({ name: "execute_shell", arguments: { code: "rm keep.txt" } }, undefined, { signal: cancel.signal });
await until(() => pending().length === 1);
cancel.abort();
await assert.rejects(cancelled);
await until(() => pending().length === 0);

let asked = 0;
const results = [];
for (let i = 0; i < 40; i++) {
  results.push(await decided(client, "execute_shell", { code: `echo ${i} > f${i}` }, (id) => {
    asked++;
    person("approvals", "approve", id, "--rest");
  }));
  assert.deepEqual(results[i].structuredContent.changed_files, [{ path: `f${i}`, change: "added" }]);
}
assert.equal(asked, 1);
const failed = await client.callTool({ name: "execute_shell", arguments: { code: "echo no >&2; exit 3" } });
assert.ok(failed.isError);
includes(failed.structuredContent, { status: "failed", exit_code: 3, stderr: "no\n" });
assert.ok((await client.callTool({ name: "execute_shell", arguments: { code: "printf 'caf\\351'" } })).structuredContent.inexact);
person("changes", "undo", "--since", results[0].structuredContent.request_id);
assert.deepEqual(readdirSync("shop"), ["keep.txt"]);
await client.close();

const [hasty] = await connect("--scopes", "python", "--patience", "300ms");
async function left(code) {
  const early = await hasty.callTool({ name: "execute_python", arguments: { code } });
  await until(() => pending().length === 1);
  assert.match(early.structuredContent.message, /^Not finished/);
  return early.structuredContent.request_id;
}
const wait = (request_id) => hasty.callTool({ name: "wait", arguments: { request_id } });
const late = await left("print('late')");
assert.equal((await wait(late)).structuredContent.status, "pending");
person("approvals", "approve", pending()[0].id);
let collected;
do collected = (await wait(late)).structuredContent; while (collected.message?.startsWith("Not finished"));
includes(collected, { status: "succeeded", stdout: "late\n" });
assert.ok((await wait("00000000")).isError);

await left("print('never')");
await hasty.close();
await until(() => pending().length === 0);
person("audit", "verify");
console.log("all held");
