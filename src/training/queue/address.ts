// The server's address. No message may include the URL, which can contain a password.
import { isIP } from "node:net";
import { QuantwasmError } from "../../core/errors.js";

export interface Address {
  host: string;
  port: number;
  db: number;
  username?: string;
  password?: string;
  tls?: { servername?: string };
}

const DEFAULT_PORT = 6379;

export function parseAddress(url: string): Address {
  try {
    const { protocol, hostname, port, pathname, search, hash, username, password } = new URL(url);
    const scheme = /^(?:redis|valkey)(?<secure>s)?:$/.exec(protocol);
    if (!scheme || !hostname || !/^\/?\d*$/.test(pathname) || search || hash) throw new TypeError();
    const host = hostname.replace(/^\[(.*)\]$/, "$1");
    return {
      host,
      port: Number(port || DEFAULT_PORT),
      db: Number(pathname.slice(1)),
      username: decodeURIComponent(username) || undefined,
      password: decodeURIComponent(password) || process.env.QUANTWASM_QUEUE_PASSWORD || undefined,
      tls: scheme.groups?.secure ? { servername: isIP(host) ? undefined : host } : undefined,
    };
  } catch {
    const message =
      "The queue must be a URL such as redis://host:6379, or rediss://user:password@host:6379/0 with TLS. " +
      "Percent-encode a password, or put it in QUANTWASM_QUEUE_PASSWORD.";
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "url" });
  }
}

export function formatAddress({ host, port }: Address): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** Returns an error's message without the password. The error object holds the failed command, which may be AUTH. */
export function redactError(error: unknown, { password }: Address): string {
  const { message, code } = error as NodeJS.ErrnoException;
  const reason = (message || code || String(error)).replace(/, with args beginning.*/s, "");
  return (password ? reason.replaceAll(password, "…") : reason).replace(/\.$/, "");
}
