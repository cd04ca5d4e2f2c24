// A healthy web server. GET /N answers with N rows of JSON.
require("http").createServer((request, response) => {
  const rows = Array.from({ length: Number(request.url.slice(1)) }, (_, id) => ({ id, name: `row ${id}` }));
  response.end(Buffer.from(JSON.stringify(rows)));
}).listen(Number(process.argv[2]), "127.0.0.1");
