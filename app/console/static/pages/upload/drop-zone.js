import { fill, h } from "../../lib/dom.js";
import { visit } from "../../lib/visit.js";

/** Calls `take` with each file that is dropped or chosen. */
export function dropZone(take) {
  const picker = h("input.unseen", { type: "file", onchange: () => chosen(picker.files[0]) });
  const title = h("strong", "Drop a file here, or choose one");
  const hint = h("small", "CSV or other text, Excel, Parquet or JSON. Nothing is stored until you save.");
  const zone = h("label.drop", picker, title, hint);

  function chosen(file) {
    if (!file) return;
    zone.classList.add("filled");
    fill(title, file.name);
    fill(hint, "Drop or choose another file to replace it.");
    // Or else the same file, once mended, could not be chosen again.
    picker.value = "";
    take(file);
  }

  // On the whole window: a near miss would make the browser open the file in place of the console.
  for (const type of ["dragover", "dragleave", "drop"]) {
    const handle = (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") chosen(event.dataTransfer.files[0]);
    };
    addEventListener(type, handle, { signal: visit() });
  }
  return zone;
}
