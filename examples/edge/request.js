// Request validation and error responses.

/** Keeps a request within one storage row, and its parsed form within a Worker's memory limit. */
const MAX_BODY_BYTES = 1_000_000;

export class HttpError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Converts an HttpError to a response, and rethrows any other `error`. */
  static toResponse(error) {
    if (!(error instanceof HttpError)) throw error;
    const headers = error.status === 401 ? { "WWW-Authenticate": "Bearer" } : {};
    return Response.json({ error: error.message }, { status: error.status, headers });
  }
}

/** Compares in constant time. Returns false if `token` is not configured. */
export function hasToken(request, token) {
  const encoder = new TextEncoder();
  const actual = encoder.encode(request.headers.get("Authorization") ?? "");
  const expected = encoder.encode(`Bearer ${token}`);
  return Boolean(token) && actual.length === expected.length && crypto.subtle.timingSafeEqual(actual, expected);
}

/** Reads the body as text. Bytes are counted while streaming, since Content-Length may be absent. */
export async function readBody(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw new HttpError(413, "The body is over 1,000,000 bytes. Send fewer bars at a time.");
    chunks.push(chunk);
  }
  const bytes = await new Blob(chunks).arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new HttpError(400, "The body is not UTF-8 text.");
  }
}

export function parseBody(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new HttpError(400, `The body is not JSON (${error.message}).`);
  }
}
