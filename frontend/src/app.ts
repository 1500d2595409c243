/** The bar at the top, and which screen is shown. */

import { get, offerLink, post, runJob, type State, type Study } from "./api";
import { InspectScreen } from "./inspect";
import { askName, button, fill, h, notify } from "./page";
import { RateScreen } from "./rate";
import { runScreen } from "./run";
import type { Viewer } from "./viewer";

type Screen = "inspect" | "counts" | "grades";
const [main, nav] = [document.querySelector("main"), document.querySelector("nav")] as [HTMLElement, HTMLElement];
let current: { viewer?: Viewer } | undefined;

async function show(screen: Screen) {
  const who = screen === "inspect" ? "anyone" : await askName("Use the same name to go on later.", "Start", true);
  if (!who || (screen === "counts" && !(await runJob("Laying out the fields", "ratings/fields")))) return;
  const study = await get<Study>("images");
  const tab = (label: string, target: Screen) =>
    button(label, () => show(target), "", { ariaPressed: String(target === screen) });
  fill(
    nav,
    tab("Inspect and correct", "inspect"),
    study.analysis === "mli" && tab("Count by hand", "counts"),
    tab("Grade slides", "grades"),
    h("span", { className: "spacer" }),
    h("span", { className: "soft" }, `${study.title} · names and groups are ${study.blinded ? "hidden" : "shown"}`),
    study.blinded && button("Unblind…", async () => (await unblind()) && show("inspect")),
    button("Report", () => report(study.blinded)),
  );
  current?.viewer?.osd.destroy();
  const next = screen === "inspect" ? new InspectScreen(main, study) : new RateScreen(main, study, screen, who);
  current = next;
  await (next instanceof InspectScreen ? next.open(0) : next.resume());
}

async function unblind(): Promise<boolean> {
  const warning =
    "This shows names, groups and group results. It is recorded, and later corrections count as unblinded.";
  const who = await askName(warning, "Unblind", true);
  if (who) await post("unblind", { who });
  return !!who;
}

async function report(blinded: boolean) {
  if (blinded && !(await unblind())) return;
  if (await runJob("Bringing the results up to date", "update")) offerLink("The report is ready", "report");
  if (blinded) await show("inspect");
}

window.addEventListener("unhandledrejection", (event) =>
  notify(event.reason?.message ?? "Something went wrong.", true),
);
get<State>("state").then((state) => (state.open ? show("inspect") : runScreen(main, state, () => show("inspect"))));
