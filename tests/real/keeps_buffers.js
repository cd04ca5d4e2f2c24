// A server that asks itself 400 times, and keeps a Buffer from each request if it is leaky.
const http = require("http");

const sessions = [];

function remember(size) {
  const copy = Buffer.alloc(size);
  if (process.argv[2] === "leaky") sessions.push(copy);
}

const server = http.createServer((request, reply) => {
  remember(100000);
  reply.end("ok");
});

server.listen(0, "127.0.0.1", async () => {
  const agent = new http.Agent({ keepAlive: true });
  const place = { host: "127.0.0.1", port: server.address().port, agent };
  for (let number = 0; number < 400; number++) {
    await new Promise((done) => http.get(place, (reply) => reply.resume().on("end", done)));
    await new Promise((done) => setTimeout(done, 3));
  }
  agent.destroy();
  server.close();
});
