// The Durable Object that owns the streams. No method awaits, so requests never interleave.
import { DurableObject } from "cloudflare:workers";
import { PositionStream, QuantwasmError, ReturnsModel } from "quantwasm";
import { Journal } from "./journal.js";
import savedModel from "./model.json" with { type: "json" };
import { HttpError, parseBody } from "./request.js";

const FEE = 0.0005;
const model = ReturnsModel.fromJSON(savedModel);

/** Each action takes the streams and a request's parsed body, and returns the response's body. */
const ACTIONS = {
  push(state, body) {
    const { bars, allowGap = false, ...others } = Object(body);
    if (!Array.isArray(bars) || !bars.length || typeof allowGap !== "boolean" || Object.keys(others).length) {
      throw new HttpError(
        400,
        'The body must be { "bars": [{ "time", "close" }, ...] }, and may add "allowGap": true.',
      );
    }
    const forecasts = bars.map((bar, index) => applyBar(state, "push", bar, `bars[${index}]`, { allowGap }));
    return { forecasts, unknownAssets: state.stream.unknownAssets };
  },
  revise: (state, bar) => applyBar(state, "revise", bar, "The revision"),
};

/** Calls `method` of both streams. `barName` names `bar` in an error. */
function applyBar({ stream, sizer }, method, bar, barName, options) {
  try {
    const forecast = stream[method](bar, options);
    return { time: stream.time, forecast, orders: sizer[method]({ ...bar, forecasts: forecast }) };
  } catch (error) {
    throw error instanceof QuantwasmError ? new HttpError(422, `${barName} was rejected. ${error.message}`) : error;
  }
}

export class Forecaster extends DurableObject {
  #journal = new Journal(this.ctx.storage);
  /** `{ model, stream, sizer }`: only a cache of the journal. */
  #state;

  describeStream() {
    const { assets, fields, warmup, meaning, settings } = model;
    return this.#createResponse(({ stream, sizer }) => ({
      time: stream.time ?? null,
      interval: settings.interval,
      warmup,
      assets,
      fields,
      meaning,
      weights: sizer.weights,
    }));
  }

  submitAction(action, body) {
    return this.#createResponse((state) => {
      const result = ACTIONS[action](state, parseBody(body));
      this.#journal.recordRequest(action, body, state);
      return result;
    });
  }

  resetStream() {
    this.#journal.replaceSnapshot();
    this.#state = undefined;
    return this.describeStream();
  }

  #createResponse(createBody) {
    try {
      return Response.json(createBody((this.#state ??= this.#restoreState())));
    } catch (error) {
      // Past the check of the body's shape, a failed request may have advanced a stream without being stored.
      if (error.status !== 400) this.#state = undefined;
      return HttpError.toResponse(error);
    }
  }

  /** Replays the journal with the model that wrote it, then switches to the deployed model if that is another. */
  #restoreState() {
    const { horizon } = model.settings;
    const { snapshot, requests } = this.#journal.readEntries();
    if (!snapshot) return { model, stream: model.stream(), sizer: new PositionStream({ horizon, fee: FEE }) };
    try {
      const storedModel =
        snapshot.model.checksum === savedModel.checksum ? model : ReturnsModel.fromJSON(snapshot.model);
      const state = {
        model,
        stream: storedModel.stream(snapshot.stream),
        sizer: PositionStream.fromJSON(snapshot.sizer),
      };
      for (const { action, body } of requests) ACTIONS[action](state, JSON.parse(body));
      if (storedModel === model) return state;
      if (storedModel.settings.horizon !== horizon) throw new HttpError(409, "Its positions have another horizon.");
      state.stream.replaceModel(model);
      this.#journal.replaceSnapshot(state);
      return state;
    } catch (error) {
      if (!(error instanceof QuantwasmError || error instanceof HttpError)) throw error;
      throw new HttpError(409, `The stored stream does not fit this model. ${error.message} DELETE /stream resets it.`);
    }
  }
}
