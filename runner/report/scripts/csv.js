// A table as a CSV file. Cells are made safe as `--format csv` makes them.

const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function speltOut(character) {
  const hex = character.charCodeAt(0).toString(16);
  if (character === "\r") return "\\r";
  return hex.length > 2 ? `\\u${hex}` : `\\x${hex.padStart(2, "0")}`;
}

function csvCell(value) {
  if (value === null || value === undefined) return "";
  // Products such as calls times time would otherwise end in binary rounding noise.
  if (isFigure(value)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(12)));
  // A leading apostrophe keeps a spreadsheet from running the cell as a formula.
  const text = (/^\s*[=+\-@]/.test(value) ? "'" : "") + value.replace(UNSAFE, speltOut);
  return /[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadCsv(name, columns, rows) {
  const cells = [columns.map(({ key }) => key), ...rows.map((row) => columns.map(({ value }) => value(row)))];
  const text = cells.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  html("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
