// Gives each suite its grid, and lets the summary's lists of cases narrow it.

const dialog = new TrialDialog();
const grids = new Map();
for (const place of document.querySelectorAll(".cases")) grids.set(place.dataset.suite, new Grid(place, dialog));

for (const link of document.querySelectorAll("a.case-list")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    grids.get(link.dataset.suite).showOnly(link.dataset.rows.split(",").map(Number), link.dataset.meaning);
  });
}
