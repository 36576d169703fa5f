// Workers, native buffers, the thread pool, a WebAssembly trap, deep recursion and a child.
const { execFileSync } = require("child_process");
const { createHash } = require("crypto");
const { promisify } = require("util");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");
const zlib = require("zlib");

async function digest(seed) {
  const hash = createHash("sha256");
  for (let round = 0; round < 100; round++) {
    const rows = Array.from({ length: 2000 }, (_, i) => ({ id: i * seed, name: `${round}-${i}` }));
    const packed = await promisify(zlib.gzip)(JSON.stringify(rows));
    hash.update(JSON.stringify(JSON.parse(zlib.gunzipSync(packed))));
    hash.update(Buffer.alloc(round * 4099));
  }
  return hash.digest("hex");
}

// The function f loads a word from past the end of its memory, which V8 catches as SIGSEGV.
function trap() {
  const code = "0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b";
  new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(code, "hex"))).exports.f();
}

function recurse() {
  return recurse() + 1;
}

async function main() {
  const inWorker = (seed) =>
    new Promise((resolve) => new Worker(__filename, { workerData: seed }).on("message", resolve));
  console.log(await Promise.all([digest(1), inWorker(2), inWorker(3)]));
  for (const fail of [trap, recurse]) {
    try {
      fail();
    } catch (error) {
      console.log(error.message);
    }
  }
  console.log(execFileSync(process.execPath, ["-p", "6 * 7"], { encoding: "utf8" }));
}

if (isMainThread) main();
else digest(workerData).then((text) => parentPort.postMessage(text));
