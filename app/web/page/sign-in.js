// Where the token comes from, and where it is kept.

import { h } from "./dom.js";

const KEY = `turnkeep token ${location.pathname}`;

export const storedToken = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/** Trades the code of `serve --open` for the token. Gives what went wrong, if anything did. */
export async function redeemCode() {
  const code = location.hash.match(/^#code=(\w+)$/)?.[1];
  if (!code) return undefined;
  history.replaceState(null, "", location.pathname);
  const response = await fetch("ui/sign-in", { method: "POST", body: code }).catch(() => undefined);
  if (!response?.ok) return "That link was used already, or is too old.";
  sessionStorage.setItem(KEY, await response.text());
  return undefined;
}

/**
 * @param {string | undefined} problem
 * @returns {Promise<string>}
 */
export function askForToken(problem) {
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const lasts = h("input", { type: "checkbox" });
  const form = h(
    "form",
    { class: "card" },
    h("h1", { class: "brand" }, "turnkeep"),
    h("p", { class: "muted" }, "Paste your token. The admin's is in the file gateway.token, and turnkeep serve --open signs in with it for you."),
    problem && h("p", { class: "problem", role: "alert" }, problem),
    h("label", { for: "token" }, "Token"),
    token,
    h("label", { class: "check" }, lasts, "Stay signed in on this device"),
    h("button", { class: "primary" }, "Sign in"),
  );
  document.body.replaceChildren(h("main", { class: "sign-in" }, form));
  token.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      (lasts.checked ? localStorage : sessionStorage).setItem(KEY, token.value.trim());
      resolve(token.value.trim());
    };
  });
}
