// The streams' state is several megabytes, so it is stored as a periodic snapshot and a log of later requests.

/** A row of storage holds at most 2 MB, and a character takes up to three bytes. */
const CHUNK_LENGTH = 500_000;
/** A new snapshot is taken once the requests since the last are this long, which bounds the work of a restart. */
const MAX_JOURNAL_LENGTH = 250_000;

export class Journal {
  #storage;
  #sql;
  /** The length of the requests since the snapshot. It is cached because each row read is billed. */
  #length;
  #hasSnapshot;

  constructor(storage) {
    this.#storage = storage;
    this.#sql = storage.sql;
    this.#sql.exec("CREATE TABLE IF NOT EXISTS snapshot (chunk TEXT)");
    this.#sql.exec("CREATE TABLE IF NOT EXISTS requests (action TEXT, body TEXT)");
    this.#length = this.#sql.exec("SELECT total(length(body)) AS length FROM requests").one().length;
    this.#hasSnapshot = this.#sql.exec("SELECT 1 FROM snapshot LIMIT 1").toArray().length > 0;
  }

  /** Returns the parsed snapshot, if there is one, and the requests to apply to it. */
  readEntries() {
    const chunks = this.#sql.exec("SELECT chunk FROM snapshot ORDER BY rowid").toArray();
    return {
      snapshot: chunks.length ? JSON.parse(chunks.map(({ chunk }) => chunk).join("")) : undefined,
      requests: this.#sql.exec("SELECT action, body FROM requests ORDER BY rowid").toArray(),
    };
  }

  /** Records a request that has just been applied to `state`. The first one takes a snapshot, which stores the model. */
  recordRequest(action, body, state) {
    if (!this.#hasSnapshot || this.#length + body.length > MAX_JOURNAL_LENGTH) return this.replaceSnapshot(state);
    this.#sql.exec("INSERT INTO requests VALUES (?, ?)", action, body);
    this.#length += body.length;
  }

  /** Replaces all entries by a snapshot of `state`, or deletes them if it is undefined. */
  replaceSnapshot(state) {
    const snapshot = JSON.stringify(state) ?? "";
    this.#storage.transactionSync(() => {
      this.#sql.exec("DELETE FROM snapshot; DELETE FROM requests");
      for (let start = 0; start < snapshot.length; start += CHUNK_LENGTH) {
        this.#sql.exec("INSERT INTO snapshot VALUES (?)", snapshot.slice(start, start + CHUNK_LENGTH));
      }
    });
    this.#length = 0;
    this.#hasSnapshot = snapshot.length > 0;
  }
}
