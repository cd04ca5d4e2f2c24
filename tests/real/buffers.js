// Keeps 300 buffers of 100 kB, and uses the thread pool and a child process.
const { execFileSync } = require("child_process");
const { promisify } = require("util");
const gzip = promisify(require("zlib").gzip);

const kept = [];

function keepBuffer() {
  kept.push(Buffer.alloc(100000));
}

async function main() {
  let sum = 0;
  for (let step = 0; step < 300; step++) {
    keepBuffer();
    sum += (await gzip(`step ${step}`.repeat(100))).length;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  console.log(sum, kept.length, execFileSync("echo", ["child"], { env: {} }).toString());
}

main();
