// Gives each suite its grid, and connects the summary's links and the browser's history to them.

const numbersIn = (text) => (text ? text.split(",").map(Number) : []);

/** The lists of cases that the summary links to in a suite, by name. */
function caseLists(suite) {
  const lists = new Map();
  for (const { hash, dataset } of document.querySelectorAll("a.case-list")) {
    const view = parseAddress(hash).get(suite.id);
    if (view) lists.set(view.list, { rows: numbersIn(dataset.rows), columns: numbersIn(dataset.columns) });
  }
  return lists;
}

const address = new Address();
for (const place of document.querySelectorAll(".cases")) {
  const suite = new Suite(place.dataset.suite);
  address.grids.push(new Grid(suite, place, caseLists(suite), address.dialog, () => address.record()));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.matches(".to-cases")) {
    history.pushState(null, "", link.hash);
    address.follow();
  } else if (link.matches(".to-trial")) {
    address.openLink(link);
  } else if (!address.goToSection(link.hash.slice(1))) {
    return;
  }
  event.preventDefault();
});
window.addEventListener("popstate", () => address.onNavigation());
if (location.hash) address.follow();
