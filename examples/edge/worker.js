// Serves live forecasts and target positions from model.json. docs/deployment.md lists the requests.
import { hasToken, readBody, HttpError } from "./request.js";

export { Forecaster } from "./forecaster.js";

const ROUTES = new Map([
  ["GET /stream", (forecaster) => forecaster.describeStream()],
  ["DELETE /stream", (forecaster) => forecaster.resetStream()],
  ["POST /bars", async (forecaster, request) => forecaster.submitAction("push", await readBody(request))],
  ["PUT /bars/last", async (forecaster, request) => forecaster.submitAction("revise", await readBody(request))],
]);

export default {
  async fetch(request, env) {
    try {
      if (!hasToken(request, env.TOKEN)) throw new HttpError(401, 'Send the token as "Authorization: Bearer TOKEN".');
      const route = ROUTES.get(`${request.method} ${new URL(request.url).pathname}`);
      if (!route) throw new HttpError(404, `The requests are: ${[...ROUTES.keys()].join(", ")}.`);
      return await route(env.FORECASTER.getByName("live"), request);
    } catch (error) {
      return HttpError.toResponse(error);
    }
  },
};
