// A card's place on the page is its row's place in the table, after the header.
const [header, ...rows] = JSON.parse(document.getElementById("table").textContent);
const cards = [...document.querySelectorAll(".scan")];
const search = document.getElementById("search");
const onlyFailed = document.getElementById("only-failed");
const state = document.getElementById("state");
const unsaved = new Set();

function filter() {
  const wanted = search.value.trim().toLowerCase();
  for (const card of cards) {
    const matches = card.dataset.name.toLowerCase().includes(wanted);
    card.hidden = !matches || (onlyFailed.checked && !card.classList.contains("failed"));
  }
}

function noteVerdict(event) {
  unsaved.add(event.target);
  state.textContent = `${unsaved.size} unsaved`;
}

function save() {
  const column = header.indexOf("verdict");
  for (const [place, card] of cards.entries()) {
    rows[place][column] = card.querySelector("select")?.value ?? "";
  }
  const lines = [header, ...rows].map((row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lines.join("\n") + "\n"], { type: "text/csv" }));
  link.download = "qc.csv";
  link.click();
  unsaved.clear();
  state.textContent = "Put the saved file in place of the qc.csv beside this page, and run the command again.";
}

search.addEventListener("input", filter);
onlyFailed.addEventListener("change", filter);
document.querySelector(".scans").addEventListener("change", noteVerdict);
document.getElementById("save").addEventListener("click", save);
window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
