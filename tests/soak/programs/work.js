// Garbage collection, optimised and deoptimised code, exceptions, stack traces and a worker.
const { Worker, isMainThread, parentPort } = require("worker_threads");
const crypto = require("crypto");
const zlib = require("zlib");

const tree = (depth) => (depth ? { left: tree(depth - 1), right: tree(depth - 1) } : {});
const size = (node) => (node.left ? 1 + size(node.left) + size(node.right) : 1);
const add = (a, b) => a + b;
const descend = (depth) => descend(depth + 1) + 1;

function fail(depth) {
    if (!depth) throw new RangeError("bottom");
    return [depth].map((n) => fail(n - 1));
}

async function main() {
    let nodes = 0, sum = 0, frames = 0;
    for (let i = 0; i < 20; i++) nodes += size(tree(13));
    for (let i = 0; i < 200000; i++) sum = add(sum, i % 7);
    console.log(nodes, sum, add("no longer ", "a number"));
    for (let i = 0; i < 100; i++) {
        try {
            fail(i % 10);
        } catch (error) {
            frames += error.stack.split("\n").length;
        }
    }
    try {
        descend(0);
    } catch (error) {
        console.log(frames, error.name);
    }
    const rows = Array.from({ length: 2000 }, (_, i) => ({ id: (i * 7919) % 2003, name: `n${i}` }));
    const text = JSON.stringify(rows.sort((a, b) => a.id - b.id)).replace(/n(\d+)5/g, "m$1");
    const packed = await new Promise((done) => zlib.gzip(text, (_, bytes) => done(bytes)));
    console.log(crypto.createHash("sha256").update(zlib.gunzipSync(packed)).digest("hex"));
    console.log(await new Promise((done) => new Worker(__filename).once("message", done)));
}

if (isMainThread) main();
else parentPort.postMessage(size(tree(14)));
