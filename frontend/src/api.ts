/** Talking to the server. */

import { button, h, heading, hint, row, showDialog } from "./page";

export type Point = [number, number];
export interface ImageEntry {
  number: number;
  size: Point | null;
  mpp: number | null;
  flagged: boolean;
  corrected: boolean;
  excluded: boolean;
  image?: string;
  animal?: string;
  group?: string;
}
export interface Study {
  title: string;
  analysis: string;
  blinded: boolean;
  classes: string[];
  images: ImageEntry[];
}
export interface State {
  open: boolean;
  analyses: Record<string, string>;
  job: { state: string; done: number; total: number; error: string };
}

async function answer<T>(request: Promise<Response>): Promise<T> {
  const response = await request.catch(() => {
    throw new Error("Acinus is no longer running, so this was not saved. Start acinus review again.");
  });
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(typeof body.detail === "string" ? body.detail : "That could not be done.");
  return body;
}

export const get = <T>(path: string, query: Record<string, string> = {}) =>
  answer<T>(fetch(`api/${path}?${new URLSearchParams(query)}`));

export function post<T>(path: string, content: object = {}): Promise<T> {
  const isFile = content instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  return answer<T>(fetch(`api/${path}`, { method: "POST", headers, body: isFile ? content : JSON.stringify(content) }));
}

/** Starts long work and shows its progress. Resolves to false if it was cancelled. */
export async function runJob(title: string, path: string, content: object = {}): Promise<boolean> {
  await post(path, content);
  const [bar, words] = [h("progress"), hint("Starting…")];
  const cancel = button("Cancel", () => post("cancel").then(() => Object.assign(cancel, { disabled: true })));
  const dialog = showDialog(heading(title), bar, words, row(cancel));
  dialog.oncancel = (event) => event.preventDefault();
  try {
    for (;;) {
      const { job } = await get<State>("state");
      if (job.state === "failed") throw new Error(job.error);
      if (job.state !== "running") return job.state === "done";
      if (job.total) {
        Object.assign(bar, { max: job.total, value: job.done });
        words.textContent = job.done < job.total ? `${job.done} of ${job.total} images` : "Writing the report…";
      }
      await new Promise((resume) => setTimeout(resume, 200));
    }
  } finally {
    dialog.close();
  }
}

/** A link, since browsers block a window that opens long after the click. */
export function offerLink(title: string, path: string) {
  const link = h(
    "a",
    { href: `api/${path}`, target: "_blank", rel: "noreferrer", onclick: () => dialog.close() },
    "Open it in a new tab",
  );
  const dialog = showDialog(heading(title), h("p", {}, link), row(button("Close", () => dialog.close())));
}
