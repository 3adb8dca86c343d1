// Chromium, driven by what a person would see. `more` is the browser's path.
import { chromium } from "playwright-core";
import { more, obey, url } from "./obey.mjs";

const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath: more, args: quiet });
const page = await browser.newPage({ viewport: { width: 1200, height: 760 } });
const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && problems.push(line.text()));
page.on("request", (request) => request.url().replace("blob:", "").startsWith(`${url}/`) || problems.push(request.url()));
await page.addInitScript(() => {
  window.longestTask = 0;
  new PerformanceObserver((tasks) => tasks.getEntries().forEach((it) => (window.longestTask = Math.max(window.longestTask, it.duration)))).observe({ type: "longtask" });
});
const shown = (text) => page.getByText(text).filter({ visible: true }).first();

const actions = {
  open: (address) => page.goto(address.startsWith("http") ? address : url + address).then(() => {}),
  reload: () => page.reload().then(() => {}),
  // As on a slow device, all that the gateway says at first is there before the page draws any.
  async reloadSlowly() {
    await page.addInitScript(() => {
      const request = window.requestAnimationFrame;
      window.requestAnimationFrame = (draw) => request((now) => (now < 1500 ? window.requestAnimationFrame(draw) : draw(now)));
    });
    await page.reload();
  },
  address: () => page.url(),
  fill: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
  value: (label) => page.getByLabel(label, { exact: true }).inputValue(),
  type: (text) => page.keyboard.type(text),
  press: (key) => page.keyboard.press(key),
  click: (name) => page.getByRole("button", { name, exact: true }).or(page.getByRole("link", { name })).last().click(),
  see: (text) => shown(text).waitFor(),
  gone: (text) => shown(text).waitFor({ state: "hidden" }),
  until: (selector) => page.locator(selector).first().waitFor(),
  texts: (selector) => page.locator(selector).allTextContents(),
  attach: (file) => page.locator("input[type=file]").setInputFiles(file),
  async tabTo(name) {
    await page.getByRole("button", { name, exact: true, disabled: false }).waitFor();
    do await page.keyboard.press("Tab");
    while ((await page.evaluate(() => document.activeElement.textContent)) !== name);
  },
  async timed(address, text) {
    await page.goto("about:blank");
    await page.goto(url + address);
    await page.waitForFunction((it) => document.querySelector(".transcript")?.textContent.includes(it), text);
    return page.evaluate(() => Math.round(performance.now()));
  },
  longestTask: () => page.evaluate(() => [window.longestTask, (window.longestTask = 0)][0]),
  async pictures(path) {
    await page.locator("button:disabled").first().waitFor({ state: "detached" });
    for (const [shape, viewport] of [["narrow", { width: 390, height: 760 }], ["wide", { width: 1200, height: 760 }]]) {
      for (const colorScheme of ["dark", "light"]) {
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        // The test's own folder says nothing to a reader.
        await page.evaluate((folder) => {
          const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
          while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replace(folder, "~/shop");
        }, process.cwd());
        await page.screenshot({ path: `${path}-${shape}-${colorScheme}.png` });
        if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) problems.push(`${path} is too wide`);
      }
    }
  },
  problems: () => problems,
};

const explained = ([name, action]) => [
  name,
  async (...args) => {
    try {
      return await action(...args);
    } catch (error) {
      throw new Error(`${name} ${args}: ${problems}\n${(await page.innerText("body")).slice(-2000)}`, { cause: error });
    }
  },
];
await obey(Object.fromEntries(Object.entries(actions).map(explained)));
await browser.close();
