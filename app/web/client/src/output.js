// The latest output of one running command. Its events can be skipped, so gaps are read.

/** @import { Session } from "./session.js" */
/** @import { CommandOutput } from "../types/protocol.js" */

const KEPT = 64_000;

export class Output {
  text = "";
  /** In bytes: how far it has come, and how far the events have. */
  #next = 0;
  #announced = 0;
  #isReading = false;
  #session;
  #id;
  #onChange;

  /**
   * @param {Session} session
   * @param {string} id
   * @param {() => void} onChange
   */
  constructor(session, id, onChange) {
    this.#session = session;
    this.#id = id;
    this.#onChange = onChange;
  }

  /** @param {CommandOutput} piece */
  take({ offset, text }) {
    this.#announced = offset + new TextEncoder().encode(text).length;
    if (offset === this.#next && !this.#isReading) this.#add(text, this.#announced);
    else if (this.#announced > this.#next) void this.catchUp();
  }

  async catchUp() {
    if (this.#isReading) return;
    this.#isReading = true;
    for (let hasMore = true; hasMore; ) {
      const [announced, items] = [this.#announced, [{ execution_id: this.#id, offset: this.#next, page_bytes: KEPT }]];
      // Without it, the call's row still gets its result.
      const item = await this.#session.call("execution.observe", { items }).then((all) => all.items[0], () => undefined);
      if (!item?.record || !("page" in item)) break;
      const { page, record } = item;
      this.#add(page.text, Math.max(page.next_offset, record.total_bytes - KEPT));
      hasMore = page.has_more || (this.#announced > announced && this.#announced > this.#next);
    }
    this.#isReading = false;
  }

  /**
   * @param {string} text
   * @param {number} next
   */
  #add(text, next) {
    [this.text, this.#next] = [(this.text + text).slice(-KEPT), next];
    this.#onChange();
  }
}
