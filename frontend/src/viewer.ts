/** Deep zoom on one image, with a scale bar and at most one overlay. */

import OpenSeadragon from "openseadragon";
import type { ImageEntry, Point } from "./api";
import { h } from "./page";

const TILE_PX = 256;
const LONGEST_BAR_PX = 150;

function tiles([width, height]: Point, address: string, query = "") {
  const maxLevel = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / TILE_PX)));
  const getTileUrl = (level: number, x: number, y: number) => `api/${address}/${maxLevel - level}/${x}/${y}${query}`;
  return { width, height, tileSize: TILE_PX, minLevel: 0, maxLevel, getTileUrl };
}

export class Viewer {
  readonly osd: OpenSeadragon.Viewer;
  private readonly bar = h("div", { className: "bar" });
  private image?: ImageEntry;
  private overlay?: OpenSeadragon.TiledImage;
  private opacity = 1;
  private requests = 0;

  /** `stage` must already be on the page. */
  constructor(stage: HTMLElement) {
    const element = h("div", { className: "viewer" });
    stage.append(element, this.bar);
    const options = {
      drawer: "canvas",
      showNavigationControl: false,
      maxZoomPixelRatio: 5,
      animationTime: 0.4,
      imageLoaderLimit: 5,
    };
    this.osd = OpenSeadragon({ element, gestureSettingsMouse: { clickToZoom: false }, ...options });
    for (const event of ["animation", "open", "resize"] as const) this.osd.addHandler(event, () => this.drawBar());
    this.osd.addHandler("tile-loaded", () => element.classList.add("ready"));
  }

  open(image: ImageEntry): Promise<unknown> {
    [this.image, this.overlay] = [image, undefined];
    this.requests++;
    this.osd.close();
    this.drawBar();
    if (!image.size) return Promise.resolve();
    this.osd.open(tiles(image.size, `images/${image.number}/tiles`));
    return new Promise((resolve) => this.osd.addOnceHandler("open", resolve));
  }

  showOverlay(index: number | null, revision: number) {
    const request = ++this.requests;
    if (this.overlay) this.osd.world.removeItem(this.overlay);
    this.overlay = undefined;
    if (index === null || !this.image?.size) return;
    this.osd.addTiledImage({
      tileSource: {
        ...tiles(this.image.size, `images/${this.image.number}/overlays/${index}`, `?${revision}`),
        hasTransparency: () => true,
      },
      opacity: this.opacity,
      success: (event) => {
        const { item } = event as unknown as { item: OpenSeadragon.TiledImage };
        if (request === this.requests) this.overlay = item;
        else this.osd.world.removeItem(item);
      },
    });
  }

  setOpacity(opacity: number) {
    this.opacity = opacity;
    this.overlay?.setOpacity(opacity);
  }

  pixelAt(position: OpenSeadragon.Point): Point {
    const { x, y } = this.osd.world.getItemAt(0).viewerElementToImageCoordinates(position);
    return [x, y];
  }

  private drawBar() {
    const shown = this.osd.world.getItemAt(0);
    this.bar.hidden = !shown || !this.image?.mpp;
    if (!shown || !this.image?.mpp) return;
    const umPerPixel = this.image.mpp / shown.viewportToImageZoom(this.osd.viewport.getZoom(true));
    const decade = 10 ** Math.floor(Math.log10(LONGEST_BAR_PX * umPerPixel));
    const length = Math.max(
      ...[1, 2, 5].map((step) => step * decade).filter((um) => um <= LONGEST_BAR_PX * umPerPixel),
    );
    this.bar.style.width = `${length / umPerPixel}px`;
    this.bar.textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  }
}
