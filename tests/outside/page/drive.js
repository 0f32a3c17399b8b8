// Drives a mission from its page. The arguments are Chromium, the address, and the markup that the mission is full of.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, address, markup] = process.argv.slice(2);

/** Gives the key that the page used. */
async function drive(browser) {
  const page = await browser.newPage();
  const complaints = [];
  let key = "";
  page.on("request", (it) => (key = it.headers()["x-key"] ?? key));
  page.setDefaultTimeout(30_000);
  page.on("console", (it) => ["error", "warning"].includes(it.type()) && complaints.push(it.text()));
  page.on("pageerror", (it) => complaints.push(it.message));
  page.on("dialog", (it) => complaints.push(it.message()) && it.dismiss());
  page.on("request", (it) => new URL(it.url()).origin === new URL(address).origin || complaints.push(it.url()));
  const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
  const go = async (name) => {
    await page.locator("#tabs").getByRole("link", { name }).click();
    await page.locator("#tabs [aria-current]", { hasText: name }).waitFor();
  };
  const see = async (shot, words) => {
    await page.locator("main").getByText(words).filter({ visible: true }).first().waitFor().catch(async (error) => {
      throw new Error(`${error.message}\n${await page.locator("body").innerText()}`);
    });
    assert.equal(await page.locator("main img, main b").count(), 0, shot);
    for (const [width, colorScheme] of [[375, "dark"], [1200, "light"]]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${shot} fits in ${width}`);
      if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${shot}-${width}.png`, fullPage: true });
    }
  };

  await page.goto(address);
  await see("missions", `Export ${markup}`);
  assert.ok(!page.url().includes("key"));
  await page.reload();
  await see("missions", `Export ${markup}`);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await go("plan");
  await page.getByText("Stream the rows.").dblclick({ position: { x: 12, y: 10 } });
  await page.locator("[id='comment/api'] [name=text]").fill("In batches?");
  await page.locator("[id='comment/api'] button").click();
  await see("plan", "on “Stream”");
  await press("approve");
  await press("run");

  await page.getByRole("link", { name: "Decisions" }).click();
  await see("decisions", `Commas? ${markup}`);
  await page.locator("main h3 a").click();
  await see("overview", "waits for an answer");
  await page.getByLabel("Your answer").fill("Semicolons");
  await press("pause");
  await press("resume");
  await page.getByRole("button", { name: "pause" }).waitFor();
  await press("answer");

  await page.locator("#graph a", { hasText: "docs" }).click();
  await page.locator("[id^=judge]").nth(1).waitFor();
  await see("compare", markup);
  assert.equal(await page.locator(".patch .added", { hasText: markup }).count(), 2);
  await press("accept");

  await go("review");
  await see("review", `Loses rows ${markup}`);
  await press("output");
  await see("artifact", /^fine/);
  await press("fix selected");
  await page.getByRole("alert").getByText("no finding is selected").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("checkbox").check();
  await press("fix selected");
  await press("run");
  await see("fixed", /^resolved$/);
  await page.getByRole("checkbox").check();
  await page.getByLabel("a question for the lead").fill("Is it mended?");
  await press("ask the lead");
  await page.getByRole("alert").getByText("It is.").waitFor();
  await page.keyboard.press("Escape");
  await press("review again");
  await press("run");
  await press("approve");
  await go("changes");
  await see("changes", "+Semicolons");
  await page.locator("#rail").getByText("tickets").click();
  await see("stage", "accepted at the end of the tickets stage");
  await go("history");
  await page.getByRole("searchbox").fill("in batches");
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.querySelectorAll(".feed > .row").length === 1);
  await go("chat");
  await page.getByLabel("Ask about the plan").fill("Is it done?");
  await press("send");
  await page.locator("main").getByText("Is it done?").waitFor();
  await see("chat", `It is. ${markup}`);
  await go("ship");
  await see("ship", "home → main");
  await press("update from main");
  await page.getByLabel("Then delete the mission branch").check();
  await press("merge");
  await see("shipped", "Shipped as");
  await go("overview");
  await see("done", "lane 1");
  const tab = await browser.newPage();
  await tab.goto(page.url());
  await tab.getByText("lane 1").waitFor();
  await tab.close();

  await page.evaluate(() => (location.hash = "mission=earlier&page=ticket&id=a"));
  await page.getByRole("link", { name: "its transcript" }).click();
  await see("transcript", `Done ${markup}`);
  await page.getByRole("link", { name: "delete…" }).click();
  await see("delete", "with work that is not in main");
  page.removeAllListeners("dialog").once("dialog", (it) => it.accept());
  await press("delete it all");
  await page.getByRole("heading", { name: "Missions" }).waitFor();
  assert.equal(await page.locator("main a.row").count(), 1);
  assert.deepEqual(complaints, []);
  return key;
}

async function inChromium(profile, work) {
  const options = { executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"], viewport: { width: 1200, height: 800 } };
  const browser = await chromium.launchPersistentContext(profile, options);
  return work(browser).finally(() => browser.close());
}

(async () => {
  console.log(await inChromium("../profile", drive));
  await inChromium("../stranger", async (browser) => {
    const page = await browser.newPage();
    await page.goto(address);
    await page.getByText("Each works once").waitFor();
  });
})();
