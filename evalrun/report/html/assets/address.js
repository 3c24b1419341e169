// Keeps each grid's view and the open trial in the address: #suite=faq&status=failed&page=2&case=q7&in=fast&repeat=0
// A trial has a history entry of its own, after that of the view, so that Back closes it.

/** By suite id, the keys that follow it. */
function parseAddress(hash) {
  const views = new Map();
  let view = {};
  for (const [key, value] of new URLSearchParams(hash.slice(1))) {
    if (key === "suite") views.set(value, (view = {}));
    else view[key] = value;
  }
  return views;
}

class Address {
  grids = [];
  dialog = new TrialDialog(() => this.record());
  #isFollowing = false;
  #isGoingBack = false;

  /** Writes what the page shows into the address. */
  record() {
    if (this.#isFollowing || this.#isGoingBack) return;
    const { shown } = this.dialog;
    const isOnTrialEntry = history.state?.isTrial;
    if (isOnTrialEntry && !shown) {
      this.#isGoingBack = true;
      history.back();
    } else if (isOnTrialEntry) {
      history.replaceState({ isTrial: true }, "", this.#url(shown));
    } else {
      // Browsers limit how often the address may be written.
      if (!history.state || this.#url() !== location.href) history.replaceState({ isTrial: false }, "", this.#url());
      if (shown) history.pushState({ isTrial: true }, "", this.#url(shown));
    }
  }

  #url(trial = null) {
    const pairs = this.grids.flatMap((grid) => {
      const view = Object.entries(grid.view);
      if (trial?.grid === grid) {
        view.push(["case", grid.suite.cases[trial.row].id], ["in", trial.column.label]);
        if (grid.suite.repeats > 1) view.push(["repeat", trial.repeat]);
      }
      return view.length ? [["suite", grid.suite.id], ...view] : [];
    });
    const url = new URL(location.href);
    url.hash = String(new URLSearchParams(pairs));
    return url.href;
  }

  onNavigation() {
    if (!this.#isGoingBack) return this.follow();
    // The reader closed the trial, and may have moved on since.
    this.#isGoingBack = false;
    this.record();
  }

  /** Makes the page show what the address names. */
  follow() {
    const views = parseAddress(location.hash);
    const isAnchor = location.hash && !views.size;
    // The browser itself restores the scrolling of an entry that has been here before.
    const isNew = !history.state;
    this.#isFollowing = true;
    this.dialog.close();
    for (const grid of isAnchor ? [] : this.grids) {
      grid.view = views.get(grid.suite.id) ?? {};
      if (!views.has(grid.suite.id)) continue;
      if (isNew) grid.bringIntoView();
      this.openNamed(grid, views.get(grid.suite.id));
    }
    this.#isFollowing = false;
    if (!isAnchor) this.record();
  }

  /** Names that this report does not have are passed over. */
  openNamed(grid, view) {
    const { cases, columns, repeats } = grid.suite;
    const row = cases.findIndex(({ id }) => id === view.case);
    const column = columns.find(({ label }) => label === (view.in ?? grid.columns[0].label));
    const repeat = [...Array(repeats).keys()].find((number) => String(number) === view.repeat);
    if (row >= 0 && column) grid.openTrial(row, column, repeat);
  }
}
