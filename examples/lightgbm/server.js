// Serves a model that was trained in Python, with no Python: node server.js [MODEL.txt] [PORT]
//   curl 127.0.0.1:8080 -d '{"momentum": 0.4, "spread": null, "imbalance": 0.1}'
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Booster, QuantwasmError } from "quantwasm";

const MAX_BODY_BYTES = 100_000;

const [path = new URL("model.txt", import.meta.url), port = 8080] = process.argv.slice(2);
const booster = Booster.fromLightGBM(await readFile(path, "utf8"));

async function handleRequest(request) {
  if (request.method !== "POST") return [405, { error: `POST a JSON object with: ${booster.names.join(", ")}.` }];
  if (!(request.headers["content-length"] <= MAX_BODY_BYTES)) {
    return [413, { error: `The body needs a Content-Length of at most ${MAX_BODY_BYTES}.` }];
  }
  try {
    const prediction = booster.predictRow(await json(request));
    return [200, { prediction: booster.outputs === 1 ? prediction : Array.from(prediction) }];
  } catch (error) {
    return [error instanceof QuantwasmError || error instanceof SyntaxError ? 400 : 500, { error: error.message }];
  }
}

const server = createServer(async (request, response) => {
  const [status, body] = await handleRequest(request);
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(port), "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));
