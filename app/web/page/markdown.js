// The gateway parses Markdown into steps, and this builds them.

/** @typedef {string | 0 | [string, Record<string, string>]} Step */
/** @typedef {{ steps: Step[], last_step: number, last_at: number }} Rendered */

const PAUSE_MS = 100;
const BATCH_CHARS = 500_000;

/** @param {Step[]} steps */
function build(steps) {
  const root = document.createDocumentFragment();
  /** @type {ParentNode} */
  let parent = root;
  for (const step of steps) {
    if (step === 0) parent = parent.parentNode ?? root;
    else if (typeof step === "string") parent.append(step);
    else {
      const element = document.createElement(step[0]);
      for (const [name, value] of Object.entries(step[1])) element.setAttribute(name, value);
      parent = parent.appendChild(element);
    }
  }
  return root;
}

/** A text that may grow. What has not been parsed yet is shown as it is, so it never waits for the gateway. */
class Text {
  text = "";
  isWhole = false;
  /** Up to here its blocks are final. */
  keptChars = 0;
  parsedChars = 0;
  /** @type {ChildNode[]} */
  lastBlock = [];
  rest = document.createElement("span");

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    this.rest.className = "plain";
    element.append(this.rest);
  }

  /**
   * @param {number} from
   * @param {number} length
   * @param {Rendered} rendered
   */
  take(from, length, { steps, last_step, last_at }) {
    if (from === 0) this.element.replaceChildren(this.rest);
    this.lastBlock.forEach((node) => node.remove());
    const last = build(steps.slice(last_step));
    this.lastBlock = [...last.childNodes];
    this.rest.before(build(steps.slice(0, last_step)), last);
    [this.keptChars, this.parsedChars] = [from + last_at, from + length];
    this.showRest();
  }

  showRest() {
    // While a parse is on its way, the few new words would jump from a line of their own.
    const rest = this.text.slice(this.parsedChars);
    this.rest.textContent = this.parsedChars === 0 || this.isWhole || rest.length > 2000 ? rest : "";
  }
}

/**
 * Gives a function that makes an element show Markdown.
 * @param {string} token
 */
export function renderer(token) {
  /** @type {Set<Text>} */
  const stale = new Set();
  let isBusy = false;

  async function work() {
    while (stale.size) {
      let room = BATCH_CHARS;
      // A whole text is parsed once more from its start, for links that are defined further down.
      const batch = [...stale]
        .map((it) => ({ it, from: it.isWhole ? 0 : it.keptChars }))
        .map(({ it, from }) => ({ it, from, part: it.text.slice(from) }))
        .filter(({ part }, at) => (room -= part.length + 500) >= 0 || at === 0);
      batch.forEach(({ it }) => stale.delete(it));
      const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(batch.map(({ part }) => part)) };
      const response = await fetch("ui/markdown", request).catch(() => undefined);
      /** @type {Rendered[] | undefined} */
      const rendered = response?.ok ? await response.json().catch(() => undefined) : undefined;
      const mayPass = !response || response.ok || response.status >= 429;
      batch.forEach(({ it, from, part }, at) => {
        if (rendered && it.text.startsWith(part, from)) it.take(from, part.length, rendered[at]);
        else if (mayPass && it.element.isConnected) stale.add(it);
      });
      await new Promise((resolve) => setTimeout(resolve, rendered ? PAUSE_MS : 10 * PAUSE_MS));
    }
    isBusy = false;
  }

  return (/** @type {HTMLElement} */ element) => {
    const it = new Text(element);
    return (/** @type {string} */ text, /** @type {boolean} */ isWhole) => {
      if (isWhole && !text.startsWith(it.text)) it.take(0, 0, { steps: [], last_step: 0, last_at: 0 });
      Object.assign(it, { text, isWhole }).showRest();
      stale.add(it);
      if (!isBusy) queueMicrotask(work);
      isBusy = true;
    };
  };
}
