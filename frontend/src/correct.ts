/** The tools to draw, pick and change regions. */

import { createOSDAnnotator, type ImageAnnotation, type Polygon } from "@annotorious/openseadragon";
import { get, type Point } from "./api";
import { button, fill, h, hint, row } from "./page";
import type { Viewer } from "./viewer";

export type Edit = { action: string; name?: string; points?: Point[]; reason?: string };
const DETECTED = ["Lesion", "Necrosis", "Debris", "Fibrosis"];

function outline(points: Point[]): ImageAnnotation {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const bounds = { minX: Math.min(...xs), minY: Math.min(...ys), maxX: Math.max(...xs), maxY: Math.max(...ys) };
  const selector = { type: "POLYGON", geometry: { points, bounds } } as unknown as Polygon;
  return { id: "picked", bodies: [], target: { annotation: "picked", selector } };
}

export class RegionTools {
  readonly element = h("div");
  private readonly annotator;
  private readonly name: HTMLSelectElement;
  private picked?: { name: string; point: Point };
  private image = 0;

  constructor(
    viewer: Viewer,
    classes: string[],
    private readonly save: (edit: Edit) => Promise<unknown>,
  ) {
    this.name = h("select", { className: "grow", ariaLabel: "Class" }, ...classes.map((name) => h("option", {}, name)));
    this.annotator = createOSDAnnotator(viewer.osd, {
      drawingMode: "click",
      userSelectAction: () => "NONE" as never,
      style: { stroke: "#000000", strokeWidth: 2, fill: "#ffffff", fillOpacity: 0.25 },
    });
    this.annotator.setDrawingTool("polygon");
    this.annotator.on("createAnnotation", (drawn) => {
      const { points } = (drawn.target.selector as Polygon).geometry;
      // Later, so that the click that ended the outline doesn't also pick a region.
      setTimeout(() => this.commit({ action: "draw", name: this.name.value, points: points as Point[] }));
    });
    viewer.osd.addHandler("canvas-click", (event) => {
      if (event.quick && !this.annotator.isDrawingEnabled()) return this.pick(viewer.pixelAt(event.position));
    });
  }

  reset(image = this.image) {
    [this.image, this.picked] = [image, undefined];
    this.annotator.cancelDrawing();
    this.annotator.setDrawingEnabled(false);
    // The library's undo stack throws on any change in a page's first 250 ms, even one that clears nothing.
    if (this.annotator.getAnnotations().length) this.annotator.clearAnnotations();
    this.show();
  }

  private commit(edit: Edit) {
    this.reset();
    return this.save(edit);
  }

  private async pick(point: Point) {
    const image = this.image;
    const query = { x: String(point[0]), y: String(point[1]) };
    const region = await get<{ name: string; points: Point[] } | null>(`images/${image}/region`, query);
    if (image !== this.image || this.annotator.isDrawingEnabled()) return;
    this.annotator.setAnnotations(region ? [outline(region.points)] : []);
    this.picked = region ? { name: region.name, point } : undefined;
    this.show();
  }

  private draw() {
    this.reset();
    this.annotator.setDrawingEnabled(true);
    this.show();
  }

  private show() {
    const { picked } = this;
    if (this.annotator.isDrawingEnabled()) {
      const help = hint("Click around the region, and close it on its first point.");
      return fill(
        this.element,
        row(
          this.name,
          button("Stop", () => this.reset(), "Escape"),
        ),
        help,
      );
    }
    const tools = row(
      this.name,
      button("Draw", () => this.draw(), "d"),
    );
    if (!picked) return fill(this.element, tools, hint("Or click a region to relabel or delete it."));
    const act = (action: string) => () => this.commit({ action, name: this.name.value, points: [picked.point] });
    const isDetected = DETECTED.includes(picked.name);
    const actions = row(
      button("Relabel", act("relabel"), "l"),
      isDetected && button("Accept", act("accept"), "a"),
      button(isDetected ? "Reject" : "Delete", act("reject"), "x"),
    );
    fill(this.element, tools, hint(`Picked: ${picked.name}. Relabel gives it the class above.`), actions);
  }
}
