import { getFile } from "../api/client";

type Cell = string | number | null | undefined;

export function download(name: string, type: string, content: BlobPart) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Saves what the server sends. Unlike a link, it rejects with the cause if that fails, so run it in an `ActionButton`. */
export async function downloadFrom(address: string, name: string) {
  const file = await getFile(address);
  download(name, file.type, file);
}

/** A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe keeps it text. */
function csvCell(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  return `"${cell.replace(/^(?=\s*[=+\-@]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
}

export function downloadCsv(name: string, rows: Cell[][]) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  // Excel reads UTF-8 only after a byte-order mark.
  download(`${name}.csv`, "text/csv", `\uFEFF${lines.join("")}`);
}
